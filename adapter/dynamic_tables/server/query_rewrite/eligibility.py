"""Whether a table may answer now, judged by what the client's own snapshot holds."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from dynamic_tables.catalog.codec import PROGRESS
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.duckdb.settings import settings_of
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.names import literal, quote
from dynamic_tables.reports.status import TableStatus
from dynamic_tables.server.query_rewrite.candidates import Lineage
from dynamic_tables.server.query_rewrite.refusal import Refusal
from dynamic_tables.syntax.expressions import listed

Ask = Callable[[str], list[tuple[Any, ...]]]
_UTC = {"UTC", "Etc/UTC", "GMT", "Etc/GMT", "Etc/GMT+0", "Etc/GMT-0"}
_CONDITIONS = {"late": "is past its target lag", "unscheduled": "is not kept within a target lag"}
_STATE = """
SELECT revision, data_time, progress, (SELECT count(*) FROM {table}), {columns}, {history}
FROM {schema}.definitions JOIN {schema}.progress USING (id) WHERE revision IN ({revisions})
"""
# Where the history no longer has a rebuild, the last one came before all that it has.
_HISTORY = """(
    SELECT [coalesce(max(started_at) FILTER (action = 'full'), min(started_at)), max(started_at)]
    FROM {schema}.refreshes WHERE id = progress.id AND action <> 'failed'
)"""


class _Stored(NamedTuple):
    record: Record
    rebuilt_at: float
    refreshed_at: float


def require_settings(lineage: Lineage, session: Mapping[str, str]) -> None:
    for record in lineage.records:
        for name, pinned in settings_of(record.definition).get("session", {}).items():
            if session[name] != pinned and not {session[name], pinned} <= _UTC:
                difference = f"is computed with {name} = '{pinned}', and the session has '{session[name]}'"
                raise Refusal(f"{lineage.subject(record)} {difference}", is_for_any_constants=True)


def require_fitness(
    ask: Ask, lineage: Lineage, status: TableStatus, published: Iterable[TableStatus], catches_up: bool
) -> str:
    """Returns what `columns_of` gives for the table. The runner has `published` its times.

    A table that `catches_up` takes every write before it is read, so its age does not matter.
    """
    table, schema = lineage.table, _schema(lineage)
    rows = ask(
        _STATE.format(
            table=table.name.sql,
            columns=columns_of(table),
            history=_HISTORY.format(schema=schema) if lineage.records[1:] else "NULL",
            schema=schema,
            revisions=listed(map(literal, lineage.revisions)),
        )
    )
    if len(rows) != len(lineage.records):
        raise Refusal("it has been deployed again since this transaction's snapshot")
    records, stored = dict(zip(lineage.revisions, lineage.records, strict=True)), {}
    for revision, data_time, progress, _, _, history in rows:
        record = replace(records[revision], loaded=PROGRESS.loads(progress), data_time=data_time)
        _require_health(record, lineage.subject(records[revision]))
        rebuilt_at, refreshed_at = history or (None, None)
        stored[record.name] = _Stored(record, rebuilt_at or time.time(), max(refreshed_at or 0, data_time or 0))
    _require_lag(stored[table.name].record, status, published, catches_up)
    _require_same_definitions(stored.values())
    *_, count, columns, _ = rows[0]
    if count != stored[table.name].record.progress.rows:
        raise Refusal("rows were added to it, or deleted from it, by hand")
    return columns


def is_still_deployed(ask: Ask, lineage: Lineage) -> bool:
    revisions = listed(map(literal, lineage.revisions))
    found = ask(f"SELECT 1 FROM {_schema(lineage)}.definitions WHERE revision IN ({revisions})")
    return len(found) == len(lineage.records)


def columns_of(record: Record) -> str:
    """An expression whose value changes with the table's columns."""
    return f"md5(json_serialize_plan({literal(f'FROM {record.name.sql}')}))"


def _require_health(record: Record, subject: str) -> None:
    progress = record.progress
    if record.state != "active":
        raise Refusal(f"{subject} is {record.state}")
    if progress.pending or not progress.filled:
        raise Refusal(f"{subject} is waiting to be built")
    if progress.failed_tests:
        raise Refusal(f"{subject} fails its data tests")
    if progress.storage.kept_rows or progress.storage.built_by:
        raise Refusal(f"{subject} has frozen rows")


def _require_lag(record: Record, status: TableStatus, published: Iterable[TableStatus], catches_up: bool) -> None:
    # While nobody writes, the runner moves the data time on without storing it.
    confirmed = (
        each.data_time for each in published if (each.name, each.stored_time) == (record.name, record.data_time)
    )
    condition = replace(status, data_time=next(confirmed, record.data_time)).status.condition
    # A query over the sources sees an input that needs dbt as old as the table does.
    if condition not in ("fresh", "needs_dbt") and not (condition == "late" and catches_up):
        raise Refusal(f"it {_CONDITIONS.get(condition, f'is {condition}')}")
    if not status.allowed_lag:
        raise Refusal(f"it {_CONDITIONS['unscheduled']}")


def _require_same_definitions(layers: Iterable[_Stored]) -> None:
    """A table that has not taken an input's rebuild may hold the rows of that input's earlier query."""
    by_name = {each.record.name: each for each in layers}
    for child in by_name.values():
        for parent in filter(None, map(by_name.get, child.record.inputs)):
            if parent.rebuilt_at > child.refreshed_at:
                raise Refusal(f"{child.record.name} has not been refreshed since {parent.record.name} was rebuilt")


def _schema(lineage: Lineage) -> str:
    return f"{quote(lineage.table.name.database)}.{INTERNAL_SCHEMA}"
