"""Where each table stands."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping

from dynamic_tables.catalog.catalog import inputs_of, parents_first
from dynamic_tables.catalog.records import Record
from dynamic_tables.names import TableName
from dynamic_tables.results import Status


def statuses(records: Iterable[Record], state_bytes: Mapping[TableName, int]) -> dict[TableName, Status]:
    """Parents first."""
    now = time.time()
    found: dict[TableName, Status] = {}
    for record in parents_first(records):
        progress, lag = record.progress, record.definition.config.target_lag
        parents = [found[name] for name in inputs_of(record) if name in found]
        causes = (parent.waiting_for or (parent.table if parent.state != "active" else None) for parent in parents)
        found[record.name] = Status(
            table=str(record.name),
            mode=progress.mode,
            state=record.state,
            target_lag=str(lag) if lag else None,
            lag_seconds=record.data_time and max(now - record.data_time, 0.0),
            rows=progress.rows,
            state_bytes=state_bytes.get(record.name, 0),
            last_error=progress.last_error,
            waiting_for=next(filter(None, causes), None),
            late_rows=progress.storage.get("late_rows", 0),
        )
    return found
