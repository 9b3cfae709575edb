"""Where each table stands, in a form that can be shown without the database."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from dynamic_tables.catalog.graph import Graph
from dynamic_tables.catalog.records import Record
from dynamic_tables.cron import Cron
from dynamic_tables.definition import DbtInput
from dynamic_tables.names import TableName
from dynamic_tables.results import Status

_CRON_GRACE_SECONDS = 60.0


@dataclass(frozen=True)
class TableStatus:
    name: TableName
    inputs: tuple[TableName, ...]
    unique_id: str | None
    model: str | None
    tags: tuple[str, ...]
    project_dir: str | None
    target_schema: str
    scheduled: bool
    starts_at: float
    """The runner leaves it alone until then."""
    allowed_lag: float | None
    needs_dbt: tuple[DbtInput, ...]
    stored_time: float | None
    """The time of the table's snapshot, according to the catalog."""
    data_time: float | None
    """The same, or a later time until which the runner saw that nothing was written."""
    stored_status: Status
    """Without what `status_at` fills in."""
    crons: tuple[Cron, ...] = ()
    """Its own, and its dependents'."""
    cron_grace: float = 0.0
    """How long after one of those times it counts as late."""
    files: tuple[str, ...] = ()
    """The calls with which it reads from outside the database."""
    seconds: float = 0.0
    """How long its last refresh that did any work took."""
    is_held: bool = False
    """By its data tests."""

    @property
    def cron_due_at(self) -> float:
        """The first of those times since its snapshot."""
        return min((cron.next_after(self.data_time or time.time()) for cron in self.crons), default=math.inf)

    @property
    def status(self) -> Status:
        return self.status_at(time.time())

    def status_at(self, now: float) -> Status:
        lag = self.data_time and max(now - self.data_time, 0.0)
        needs_dbt = [{"name": each.name, "reason": each.reason} for each in self.needs_dbt]
        condition, database = self._condition(lag, now), self.name.database
        return replace(self.stored_status, lag_seconds=lag, condition=condition, database=database, needs_dbt=needs_dbt)

    def _condition(self, lag: float | None, now: float) -> str:
        """The one word for how a table is doing, in `status`, the dashboard and /healthz."""
        if self.stored_status.state != "active":
            return self.stored_status.state
        if self.stored_status.waiting_for:
            return "waiting"
        if not (self.allowed_lag or self.crons) or lag is None or not self.scheduled or now < self.starts_at:
            return "unscheduled"
        is_late = lag > (self.allowed_lag or math.inf) or now > self.cron_due_at + self.cron_grace
        return "late" if is_late else "needs_dbt" if self.needs_dbt else "fresh"


def table_statuses(graph: Graph) -> list[TableStatus]:
    """Parents first."""
    allowed, needs_dbt, crons = graph.allowed_lags(), graph.needs_dbt(), graph.crons()
    # Every table that is due then may share one round.
    grace = _CRON_GRACE_SECONDS + 2 * sum(
        record.progress.seconds for name, record in graph.records.items() if crons[name]
    )
    found: dict[TableName, TableStatus] = {}
    for name, record in graph.records.items():
        origin, config = record.definition.origin, record.definition.config
        parents = [found[parent].stored_status for parent in graph.parents[name] if parent in found]
        found[name] = TableStatus(
            name=name,
            inputs=tuple(record.inputs),
            unique_id=origin.unique_id if origin else None,
            model=origin.name if origin else None,
            tags=origin.tags if origin else (),
            project_dir=origin.project_dir if origin else None,
            target_schema=origin.target_schema if origin else "",
            scheduled=config.auto_refresh_enable,
            starts_at=config.refresh_start.timestamp() if config.refresh_start else 0.0,
            allowed_lag=allowed[name],
            needs_dbt=needs_dbt[name],
            stored_time=record.data_time,
            data_time=record.data_time,
            stored_status=_stored_status(record, parents, graph),
            crons=crons[name],
            cron_grace=grace if crons[name] else 0.0,
            files=tuple(record.entry.files),
            seconds=record.progress.seconds,
            is_held=record.is_held,
        )
    return list(found.values())


def with_times(found: list[TableStatus], times: Mapping[TableName, float]) -> list[TableStatus]:
    return [replace(each, data_time=times[each.name]) if each.name in times else each for each in found]


def _stored_status(record: Record, parents: list[Status], graph: Graph) -> Status:
    progress, lag = record.progress, record.definition.config.target_lag
    causes = (parent.waiting_for or (parent.table if parent.state != "active" else None) for parent in parents)
    return Status(
        table=str(record.name),
        mode=progress.mode,
        state=record.state,
        target_lag=str(lag) if lag else None,
        lag_seconds=None,
        rows=progress.rows,
        state_bytes=graph.state_bytes.get(record.name, 0),
        last_error=progress.last_error,
        waiting_for=next(filter(None, causes), None),
        late_rows=progress.storage.late_rows,
        kept_rows=progress.storage.kept_rows,
        failed_tests=progress.failed_tests,
        refresh_cron=record.definition.config.refresh_cron,
        replication_slots=[{"name": slot, "wal_bytes": size} for slot, size in graph.slots(record.name).items()],
    )
