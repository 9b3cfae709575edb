"""Where each table stands, in a form that can be shown without the database."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from dynamic_tables.names import TableName
from dynamic_tables.reports.status import statuses
from dynamic_tables.results import Status
from dynamic_tables.runner.graph import Graph


@dataclass(frozen=True)
class Standing:
    name: TableName
    inputs: tuple[TableName, ...]
    unique_id: str | None
    model: str | None
    tags: tuple[str, ...]
    project_dir: str | None
    scheduled: bool
    allowed_lag: float | None
    stored_time: float | None
    """The time of the table's snapshot, according to the catalog."""
    data_time: float | None
    """The same, or a later time until which the runner saw that nothing was written."""
    stored_status: Status

    @property
    def status(self) -> Status:
        return replace(self.stored_status, lag_seconds=self.data_time and max(time.time() - self.data_time, 0.0))

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "name": _parts(self.name),
            "inputs": [_parts(name) for name in self.inputs],
            "stored_status": vars(self.stored_status),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        decoded = {
            "name": TableName(*stored["name"]),
            "inputs": tuple(TableName(*parts) for parts in stored["inputs"]),
            "tags": tuple(stored["tags"]),
            "stored_status": Status(**stored["stored_status"]),
        }
        return cls(**stored | decoded)


def standings(graph: Graph) -> list[Standing]:
    """Parents first."""
    allowed = graph.allowed_lags()
    found = []
    for name, status in statuses(graph.records.values(), graph.state_bytes).items():
        record = graph.records[name]
        origin = record.definition.origin
        found.append(
            Standing(
                name=name,
                inputs=tuple(graph.inputs[name]),
                unique_id=origin.unique_id if origin else None,
                model=origin.name if origin else None,
                tags=origin.tags if origin else (),
                project_dir=origin.project_dir if origin else None,
                scheduled=record.definition.config.auto_refresh_enable,
                allowed_lag=allowed[name],
                stored_time=record.data_time,
                data_time=record.data_time,
                stored_status=status,
            )
        )
    return found


def with_times(found: list[Standing], times: Mapping[TableName, float]) -> list[Standing]:
    return [replace(each, data_time=times[each.name]) if each.name in times else each for each in found]


def _parts(name: TableName) -> tuple[str, str, str]:
    return name.database, name.schema, name.name
