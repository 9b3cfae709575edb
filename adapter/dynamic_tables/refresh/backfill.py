"""Computes a region of a table again, frozen or not, and passes the difference through its descendants."""

from __future__ import annotations

from functools import partial

from dynamic_tables.catalog.graph import reachable
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import ConfigError, naming
from dynamic_tables.names import TableName, quote
from dynamic_tables.plan.operators import Equality
from dynamic_tables.plan.types import is_float
from dynamic_tables.refresh.access import read_graph
from dynamic_tables.refresh.databases import run_rounds
from dynamic_tables.refresh.frozen import Frozen, is_true
from dynamic_tables.refresh.predicates import check_predicate
from dynamic_tables.refresh.request import Request
from dynamic_tables.refresh.round import Round, Task, run_atomically
from dynamic_tables.results import RefreshResult
from dynamic_tables.rules.changes import Probe
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import Column, Literal
from dynamic_tables.syntax.statements import bracketed


def backfill(engine: Engine, table: TableName, where: str) -> list[RefreshResult]:
    if not isinstance(where, str) or not where.strip():
        raise ConfigError(f"{table}: a backfill needs a condition. Use 'true' for the whole table.")
    graph = read_graph(engine)
    family = graph.in_order(reachable([table], graph.children))
    here = [name for name in family if name.database == table.database]
    with engine.lock(table.database):
        body = partial(_backfill, table=table, where=where, family=here)
        results = run_atomically(engine, table.database, Request(here), body).checked()
        if elsewhere := [name for name in family if name not in here]:
            results += run_rounds(engine, Request(elsewhere, fresh=here)).checked()
    return results


def _backfill(round_: Round, table: TableName, where: str, family: list[TableName]) -> None:
    """A descendant with frozen rows thaws those that its query gives differently after the backfill than before."""
    session, script = round_.session, Script(round_.session)
    records = [round_.catalog.get(name) for name in family]
    before = {}
    for record in records:
        if record.name != table and record.progress.filled and record.definition.config.freezes_rows:
            with naming(record.name), session.using(record.definition):
                before[record.name] = _snapshot(script, record)
    for record in records:
        if record.name != table and record.name not in before:
            round_.refresh(record)
            continue
        round_.refresh_parents(record)
        with naming(record.name), session.using(record.definition):
            frozen = Frozen(session, record.definition.config, round_.plan(record).described)
            if record.name == table:
                region = check_predicate(session, "the backfill's condition", where, frozen.columns)
                thawed = str(is_true(frozen.on_table(region)))
            else:
                keys = [name for name, column in frozen.columns.items() if column in frozen.condition.uses]
                thawed = _changed_since(script, before[record.name], record, keys)
        round_.refresh(record, Task(rebuild_reason=f"backfill of {table} where {where}", thawed=thawed))


def _snapshot(script: Script, record: Record) -> str:
    return script.table("result", select(["*"], bracketed(record.definition.sql))).name


def _changed_since(script: Script, before: str, record: Record, keys: list[str]) -> str:
    """A condition for the rows whose `keys` are those of a row that differs."""
    dialect = script.executor.dialect
    columns = {name: Column(f"column_{n}", type_) for n, (name, type_) in enumerate(record.progress.columns)}

    def value(name: str) -> str:
        # Rounding alone must not thaw a partition.
        is_noisy = is_float(columns[name].type) and name not in keys
        return f"CAST(format('{{:.12g}}', {quote(name)}) AS DOUBLE)" if is_noisy else quote(name)

    items = [f"{value(name)} AS {column}" for name, column in columns.items()]
    new, old = (script.view("rows", select(items, rows)) for rows in (_snapshot(script, record), before))
    differing = dialect.difference(script, new, old, tuple(columns.values()), float("inf"))
    changed = script.table("thawed", select(["*"], differing or ""))
    if not keys:
        return "TRUE" if changed.rows else "FALSE"
    return dialect.matches(Probe(changed.name, tuple(Equality(Literal(quote(k)), columns[k], True) for k in keys)))
