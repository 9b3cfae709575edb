"""An ordinary table that becomes a dynamic one may hold rows that its query no longer gives."""

from __future__ import annotations

from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError
from dynamic_tables.formatting import counted
from dynamic_tables.names import quote
from dynamic_tables.refresh.frozen import Frozen
from dynamic_tables.refresh.past import against_query, backfill_source, rows_of
from dynamic_tables.refresh.request import Protected
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.statements import bracketed


def refuse_to_lose_rows(session: Session, record: Record, frozen: Frozen, protected: Protected) -> None:
    """`frozen` has the model's columns. A view holds no rows of its own."""
    found, definition = session.inspector.find(record.name.key), record.definition
    rows = rows_of(session, record.name) if found and found.view_sql is None else None
    # Under the dbt package, frozen rows are always carried over, and only this refresh can check the others.
    storage = record.progress.storage
    is_taken = backfill_source(record) == record.name or bool(storage.registration)
    protected = "all rows" if storage.protects_rows else protected
    if not rows or protected == "no rows" or (protected == "frozen rows" and (is_taken or not frozen)):
        return
    script, region, keys = Script(session), "TRUE", None
    if frozen and rows.has(frozen.deciding_columns):
        held = rows.frozen(session, definition)
        if is_taken:
            region, keys = held.is_active, held.partition_keys
        elif protected == "frozen rows":
            region = held.is_frozen
    differing = against_query(session, script, rows, definition, region)
    lost = differing.counts()[1]
    if keys is not None and lost:
        # Active rows follow their sources, so only a partition that the query lacks altogether counts.
        lost = _in_partitions_that_went(session, script, record, region, keys)
    if not lost:
        return
    advice = "Freeze those too, with a shorter partition_active_time or a wider immutable_where"
    if not is_taken:
        freeze = "" if frozen else "freeze them with partition_active_time or immutable_where, and "
        advice = f"To keep them, {freeze}set backfill_from: '{record.name.name}'"
    give_up = "drop the table first" if protected == "all rows" else "run with --full-refresh"
    raise ConfigError(
        f"the table that it would replace holds {counted(lost, 'row')} that its query does not give. "
        f"{advice}. To give them up, {give_up}."
    )


def _in_partitions_that_went(session: Session, script: Script, record: Record, region: str, keys: list[str]) -> int:
    held = select(map(quote, keys), record.name.sql, region)
    gone = script.gather("partitions", f"{held}\nEXCEPT\n{select(map(quote, keys), bracketed(record.definition.sql))}")
    same = " AND ".join(f"gone.{quote(key)} IS NOT DISTINCT FROM held.{quote(key)}" for key in keys) or "TRUE"
    lacking = f"{region} AND EXISTS (SELECT 1 FROM {gone} AS gone WHERE {same})"
    return (script.row(select(["count(*)"], f"{record.name.sql} AS held", lacking)) or (0,))[0]
