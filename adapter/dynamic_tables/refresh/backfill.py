"""Computes a region of a table again, frozen or not, and passes the difference through its descendants."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from dynamic_tables.catalog.graph import reachable
from dynamic_tables.catalog.progress import StoredColumns
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import ConfigError, naming
from dynamic_tables.names import TableName, quote
from dynamic_tables.plan.operators import Aggregate
from dynamic_tables.plan.plan import Plan
from dynamic_tables.plan.types import is_float
from dynamic_tables.refresh.access import read_graph
from dynamic_tables.refresh.attempts import run_atomically
from dynamic_tables.refresh.comparison import among, compare
from dynamic_tables.refresh.databases import run_rounds
from dynamic_tables.refresh.frozen import Frozen, is_true
from dynamic_tables.refresh.predicates import check_predicate
from dynamic_tables.refresh.request import Request, Task
from dynamic_tables.refresh.round import Round
from dynamic_tables.refresh.state_ttl import visible_keys
from dynamic_tables.results import RefreshResult
from dynamic_tables.rules.changes import SIGN
from dynamic_tables.rules.script import Script, select, union_all
from dynamic_tables.syntax.expressions import Expr
from dynamic_tables.syntax.statements import bracketed


def backfill(engine: Engine, table: TableName, where: str) -> list[RefreshResult]:
    if not isinstance(where, str) or not where.strip():
        raise ConfigError(f"{table}: a backfill needs a condition. Use 'true' for the whole table.")
    with engine.lock(table.database) as claims:
        # A side round may be building a descendant that the catalog does not have yet.
        claims.wait_for_all()
        graph = read_graph(engine)
        family = graph.in_order(reachable([table], graph.children))
        here = [name for name in family if name.database == table.database]
        body = partial(_backfill, table=table, where=where, family=here)
        results = run_atomically(engine, table.database, Request(here, keeps_lock=True), body).checked()
        if elsewhere := [name for name in family if name not in here]:
            results += run_rounds(engine, Request(elsewhere, fresh=here)).checked()
    return results


def _backfill(round_: Round, table: TableName, where: str, family: list[TableName]) -> None:
    """A descendant with frozen rows thaws those that its query gives differently after the backfill than before."""
    session, script = round_.session, Script(round_.session)
    records = [round_.catalog.get(name) for name in family]
    freezing = [record for record in records if record.name != table and record.definition.config.freezes_rows]
    if freezing:
        # Every other change goes first, so that the difference is the backfill's alone.
        round_.refresh_requested()
        round_.allow_second_refresh(family)
    before = {}
    for record in freezing:
        with naming(record.name), session.using(record.definition):
            before[record.name] = _Before.take(script, record)
    for record in records:
        if record.name != table and record.name not in before:
            round_.refresh(record)
            continue
        round_.refresh_parents(record)
        with naming(record.name), session.using(record.definition):
            plan = round_.plan(record)
            frozen = Frozen(session, record.definition.config, plan.described)
            if record.name == table:
                region = check_predicate(session, "the backfill's condition", where, frozen.columns)
                thawed = _whole_groups(script, record, plan, frozen, region)
            else:
                thawed = _reached(script, record, plan, frozen, before[record.name])
        round_.refresh(record, Task(rebuild_reason=f"backfill of {table} where {where}", thawed=thawed))


@dataclass(frozen=True)
class _Before:
    relation: str
    steady: StoredColumns
    """The columns that come out the same each time that the query runs. Only they show what the backfill did."""

    @classmethod
    def take(cls, script: Script, record: Record) -> _Before:
        first, second = _result_of(script, record), _result_of(script, record)
        columns = [list(column) for column in script.executor.inspector.describe(select(["*"], first))]

        def repeat(some: StoredColumns) -> bool:
            return not any(compare(script, second, first, some).counts())

        steady: StoredColumns = columns if repeat(columns) else []
        for column in columns if not steady else ():
            steady += [column] * repeat([*steady, column])
        return cls(first, steady)


def _whole_groups(script: Script, record: Record, plan: Plan, frozen: Frozen, region: Expr) -> str:
    """A group's old row may match a condition on a measure where its new row does not, or the other way round."""
    condition = str(is_true(frozen.on_table(region)))
    node, shown = visible_keys(plan) or (None, {})
    keys = {name: frozen.columns[name] for name in shown.values()}
    if not isinstance(node, Aggregate) or len(shown) < len(node.keys) or region.uses <= set(keys.values()):
        return condition
    items = [f"{quote(name)} AS {column}" for name, column in keys.items()]
    matching = (select(items, rows, condition) for rows in (record.name.sql, bracketed(record.definition.sql)))
    return among(script, script.gather("groups", union_all(matching)), keys)


def _result_of(script: Script, record: Record) -> str:
    return script.gather("result", select(["*"], bracketed(record.definition.sql)))


def _reached(script: Script, record: Record, plan: Plan, frozen: Frozen, before: _Before) -> str:
    """A condition for the fewest rows that take the difference in. The rest of a partition may exist nowhere else."""
    differing = compare(script, _result_of(script, record), before.relation, before.steady)
    partition = [key for key in frozen.partition_keys if key in differing.columns]
    node, shown = visible_keys(plan) or (None, {})
    if node and len(shown) == len(node.keys) and differing.columns.keys() >= set(shown.values()):
        return differing.shares([*([] if isinstance(node, Aggregate) else partition), *shown.values()])
    # Floats need not repeat when the query runs again, so they cannot tell which rows are meant.
    exact = {name: column for name, column in differing.columns.items() if not is_float(column.type)}
    same = " AND ".join(f"held.{quote(name)} IS NOT DISTINCT FROM {column}" for name, column in exact.items())
    # A row that changed while it was frozen no longer looks like the one that it stands for.
    is_held = f"EXISTS (SELECT 1 FROM {record.name.sql} AS held WHERE {same or 'TRUE'})"
    unmatched = differing.where(f"{SIGN} < 0 AND NOT {is_held}")
    return f"({differing.shares([*exact, *partition])} OR {unmatched.shares(partition)})"
