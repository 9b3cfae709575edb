"""The change that a table took from a source in a side round, before that change was captured."""

from __future__ import annotations

from collections.abc import Sequence

from dynamic_tables.catalog.records import Record
from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.duckdb.capture.comparison import layout_of, netted, rows_in
from dynamic_tables.engines.feed import Change, Unknown
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import EngineError
from dynamic_tables.rules.changes import SIGN, SourceDelta
from dynamic_tables.rules.script import Script, select, union_all


def keep(session: Session, reader: Record, tracking: Tracking, change: SourceDelta) -> None:
    items = [f"{change.rows.column(name)} AS {column}" for name, column in layout_of(tracking.columns).items()]
    rows = select([*items, SIGN], change.rows.relation)
    session.execute(f"CREATE OR REPLACE TABLE {_table(session, reader, tracking)} AS {rows}")


def subtracted(session: Session, reader: Record, tracking: Tracking, columns: Sequence[str], logged: Change) -> Change:
    """What is new to the reader among the logged changes. The kept change is dropped."""
    table = _table(session, reader, tracking)
    change: Change = Unknown(f"a table that tracked the changes of {tracking.label} was dropped")
    if reader.progress.pending:  # It may read other columns by now.
        change = Unknown(reader.progress.pending)
    elif _exists(session, table):
        taken = SourceDelta(rows_in(table, layout_of(tracking.columns)), 0)
        change = combined(session, tracking, columns, logged, taken, -1)
    session.execute(f"DROP TABLE IF EXISTS {table}")
    return change


def combined(
    session: Session, tracking: Tracking, columns: Sequence[str], change: Change, other: SourceDelta, factor: int
) -> Change:
    """`change` plus `factor` times `other`, in those columns."""
    if isinstance(change, Unknown):
        return change
    layout = {name: column for name, column in layout_of(tracking.columns).items() if name in columns}

    def signed(delta: SourceDelta, times: int) -> str:
        items = [f"{delta.rows.column(name)} AS {column}" for name, column in layout.items()]
        return select([*items, f"{SIGN} * {times} AS {SIGN}"], delta.rows.relation)

    arms = [signed(other, factor), *([signed(change, 1)] if change else [])]
    return netted(Script(session), f"({union_all(arms)}) AS combined", layout)


def _table(session: Session, reader: Record, tracking: Tracking) -> str:
    return session.internal(f"state_{reader.id}_ahead_{tracking.id}")


def _exists(session: Session, table: str) -> bool:
    try:
        session.fetch(f"DESCRIBE {table}")
    except EngineError:
        return False
    return True
