"""Plans a model's query, and times its rebuild and the parts of a merge. It writes only temporary tables."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import dataclass

from dynamic_tables.engines.duckdb.hashing import row_hash
from dynamic_tables.engines.engine import Engine
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import PlanningAborted, TimedOut
from dynamic_tables.names import TableName, quote
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.plan import Plan
from dynamic_tables.plan.planner import plan_query
from dynamic_tables.syntax.statements import bracketed

LONGEST_SECONDS = 3.0
"""A rebuild that lasts this long is slow enough, so it is stopped."""
_TIMED_AGAIN_SECONDS = 0.5
# A merge of a few rows costs about this many of the smallest statements, and so many more for each operator.
_STATEMENTS, _STATEMENTS_EACH = 35, 8
_COSTLY = (op.Scan, op.Join, op.Aggregate, op.Window, op.TopK, op.Opaque, op.Store)


@dataclass(frozen=True)
class Measured:
    mode: str
    reasons: tuple[str, ...]
    recomputes_detail: bool
    """Whether the part that is computed again sees rows that no GROUP BY has reduced."""
    reads_itself: bool
    rows: int | None
    """None if the rebuild was stopped."""
    stored_rows: int | None
    """Of the table that dbt built."""
    rebuild_seconds: float
    merge_seconds: float
    """Estimated, for a few changed rows."""
    scan_seconds: float
    """Of the default capture, without the server."""


def time_a_statement(engine: Engine) -> float:
    """The seconds that a small one takes on this machine."""
    with engine.session(engine.default_database) as session:
        return min(_timed(session, "SELECT range FROM range(3) GROUP BY 1")[1] for _ in range(25))


def measure(
    engine: Engine, table: TableName, sql: str, models: Collection[TableName], statement_seconds: float
) -> Measured:
    """`models` would hand over their changes, and need no scan."""
    plan = plan_of(engine, sql)
    with engine.session(engine.default_database) as session:
        session.execute(f"SET SESSION max_execution_time = {LONGEST_SECONDS * 1000:.0f}")
        rows, seconds = _timed(session, f"SELECT * FROM {bracketed(sql)}")
        found = session.inspector.find(table.key)
        scans = (
            _scan(each.table, used) for each, used in plan.sources.items() if each.table and each.table not in models
        )
        operators = sum(isinstance(node, _COSTLY) for node in plan.moving)
        return Measured(
            mode=plan.mode,
            reasons=plan.reasons,
            recomputes_detail=any(node.recomputes and _sees_detail(node) for node in plan.moving),
            reads_itself=op.Source(table) in plan.sources,
            rows=rows,
            stored_rows=session.fetch(f"SELECT count(*) FROM {table.sql}")[0][0]
            if found and not found.view_sql
            else None,
            rebuild_seconds=seconds,
            merge_seconds=statement_seconds * (_STATEMENTS + _STATEMENTS_EACH * operators),
            scan_seconds=sum(_timed(session, scan)[1] for scan in scans),
        )


def plan_of(engine: Engine, sql: str, obstacle: str | None = None) -> Plan:
    with engine.session(engine.default_database) as session:
        session.begin_reading()
        try:
            return plan_query(session.inspector, sql, obstacle)
        except PlanningAborted as cause:
            if obstacle:
                raise
            obstacle = str(cause)
    return plan_of(engine, sql, obstacle)


def _timed(session: Session, query: str) -> tuple[int | None, float]:
    """The rows and the seconds. A quick one runs twice, since the first also reads the disk."""
    times: list[float] = []
    while len(times) < 2 and sum(times) < _TIMED_AGAIN_SECONDS:
        started = time.perf_counter()
        try:
            rows = session.execute(f"CREATE OR REPLACE TEMP TABLE _dynamic_tables_trial AS {query}")
        except TimedOut:
            return None, LONGEST_SECONDS
        times.append(time.perf_counter() - started)
    return rows, min(times)


def _scan(table: TableName, columns: dict[str, str]) -> str:
    return f"SELECT sum({row_hash(((quote(name), type_) for name, type_ in columns.items()), False)}) FROM {table.sql}"


def _sees_detail(node: op.Operator) -> bool:
    pending, seen = list(node.inputs), set(node.inputs)
    for each in pending:
        if isinstance(each, op.Scan):
            return True
        if not isinstance(each, op.Aggregate | op.TopK):
            pending += set(each.inputs) - seen
            seen.update(each.inputs)
    return not node.inputs
