"""A full refresh goes on without the cold files that are missing, at the cost of their own rows at most."""

from __future__ import annotations

from pathlib import Path

from dynamic_tables.catalog.records import Record
from dynamic_tables.config import column_named
from dynamic_tables.engines.partitions import month_of
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError
from dynamic_tables.formatting import counted
from dynamic_tables.names import literal, quote
from dynamic_tables.plan.plan import Plan
from dynamic_tables.refresh.comparison import among
from dynamic_tables.refresh.past import is_as_built
from dynamic_tables.refresh.written import Note
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import Column, listed


def give_up_missing_files(session: Session, record: Record, plan: Plan) -> tuple[Note | None, str | None]:
    """What to tell the user, and a condition for the frozen partitions to compute as far as the sources allow."""
    store, config = session.table_store(record), record.definition.config
    if not (missing := store.missing_files()):
        return None, None
    folder = next((folder for file in missing if not (folder := Path(file.path).parent).is_dir()), None)
    if folder and config.freezes_rows:
        raise ConfigError(
            f"the whole folder of its cold files, {folder}, is missing. Mount it, or put it back. "
            "If its rows are gone for good, create it empty, and refresh with --full again."
        )
    store.forget_files(missing)
    lost = f"{counted(sum(file.rows for file in missing), 'row')} of {counted(len(missing), 'missing cold file')}"
    note = Note(f"gave up the {lost}", f"Missing: {listed(file.path for file in missing)}.")
    if not config.freezes_rows or not is_as_built(session, record, plan):
        return note, None
    script, types = Script(session), dict(plan.described)
    key = column_named("partition_by", config.partition_by or "", types)
    held = script.gather("partitions", select([f"{quote(key)} AS _held"], record.name.sql, group_by=["1"]))
    is_held = among(script, held, {key: Column("_held", types[key])})
    return note, f"({month_of(quote(key))} IN ({listed(literal(file.month) for file in missing)}) AND NOT {is_held})"
