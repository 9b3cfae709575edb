"""Computes a region of a table again, frozen or not, and passes the difference through its descendants."""

from __future__ import annotations

from dataclasses import replace

from dynamic_tables.catalog.access import all_records
from dynamic_tables.catalog.catalog import Catalog, inputs_of
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.base import Engine, Session
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, quote
from dynamic_tables.plan.operators import Equality
from dynamic_tables.plan.types import is_float
from dynamic_tables.refresh.databases import run_rounds
from dynamic_tables.refresh.round import Request, run_round
from dynamic_tables.refresh.table import Rebuild, TableRefresh
from dynamic_tables.results import RefreshResult
from dynamic_tables.rules.changes import Probe
from dynamic_tables.rules.script import Script, select
from dynamic_tables.storage.columns import check_predicate
from dynamic_tables.storage.frozen import is_true
from dynamic_tables.syntax.expressions import Column, Literal
from dynamic_tables.syntax.statements import bracketed


def backfill(engine: Engine, table: TableName, where: str) -> list[RefreshResult]:
    if not isinstance(where, str) or not where.strip():
        raise ConfigError(f"{table}: a backfill needs a condition. Use 'true' for the whole table.")
    family = {table: None}
    for record in all_records(engine).values():
        if not family.keys().isdisjoint(inputs_of(record)):
            family[record.name] = None
    here = [name for name in family if name.database == table.database]
    with engine.lock(table.database):
        work = _Backfill(table, where, here)
        results = run_round(engine, table.database, Request(here, prepare=work.prepare, step=work.step)).checked()
        if elsewhere := [name for name in family if name not in here]:
            results += run_rounds(engine, Request(elsewhere, fresh=here)).checked()
    return results


class _Backfill:
    """A descendant with frozen rows thaws those that its query gives differently after the backfill than before."""

    def __init__(self, table: TableName, where: str, family: list[TableName]) -> None:
        self._table, self._where, self._family = table, where, family
        self._before: dict[TableName, str] = {}

    def prepare(self, session: Session, catalog: Catalog) -> None:
        self._script = Script(session)
        for record in (catalog.get(name) for name in self._family if name != self._table):
            if record.progress.filled and record.definition.config.freezes_rows:
                with session.using(record.definition):
                    self._before[record.name] = self._snapshot(record)

    def step(self, work: TableRefresh, record: Record, forced: Rebuild | None) -> RefreshResult:
        frozen = work.target.frozen
        if record.name == self._table:
            region = check_predicate(self._script.session, "the backfill's condition", self._where, frozen.columns)
            work.target.thawed = str(is_true(frozen.on_table(region)))
        elif record.name in self._before:
            keys = [name for name, column in frozen.columns.items() if column in frozen.condition.uses]
            work.target.thawed = self._changed_since(self._before[record.name], record, keys)
        else:
            return work.run(forced)
        reason = f"backfill of {self._table} where {self._where}"
        return work.run(replace(forced, reason=f"{reason}; {forced.reason}") if forced else Rebuild(reason))

    def _snapshot(self, record: Record) -> str:
        return self._script.table("result", select(["*"], bracketed(record.definition.sql))).name

    def _changed_since(self, before: str, record: Record, keys: list[str]) -> str:
        """A condition for the rows whose `keys` are those of a row that differs."""
        script, dialect = self._script, self._script.session.dialect
        columns = {name: Column(f"column_{n}", type_) for n, (name, type_) in enumerate(record.progress.columns)}

        def value(name: str) -> str:
            # Rounding alone must not thaw a partition.
            is_noisy = is_float(columns[name].type) and name not in keys
            return f"CAST(format('{{:.12g}}', {quote(name)}) AS DOUBLE)" if is_noisy else quote(name)

        items = [f"{value(name)} AS {column}" for name, column in columns.items()]
        new, old = (script.view("rows", select(items, rows)) for rows in (self._snapshot(record), before))
        differing = dialect.difference(script, new, old, tuple(columns.values()), float("inf"))
        changed = script.table("thawed", select(["*"], differing or ""))
        if not keys:
            return "TRUE" if changed.rows else "FALSE"
        return dialect.matches(Probe(changed.name, tuple(Equality(Literal(quote(k)), columns[k], True) for k in keys)))
