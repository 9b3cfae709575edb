"""The Python API. dbt, the command line and the runner all go through it."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import duckdb

from dynamic_tables.catalog import registrations
from dynamic_tables.catalog.access import all_records, reading, writing
from dynamic_tables.catalog.catalog import Catalog, not_dynamic
from dynamic_tables.catalog.records import Record
from dynamic_tables.config import Config, parse_config, parse_source_config, refuse_keys
from dynamic_tables.definition import Definition, Origin
from dynamic_tables.engines.base import Engine, Session
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.errors import ConfigError, EngineError
from dynamic_tables.names import TableName, split_name
from dynamic_tables.plan.operators import Source
from dynamic_tables.plan.planner import plan_query
from dynamic_tables.refresh.backfill import backfill
from dynamic_tables.refresh.databases import run_rounds
from dynamic_tables.refresh.deploy import refuse_if_read, register, unregister
from dynamic_tables.refresh.round import Request, run_round
from dynamic_tables.refresh.table import Rebuild, TableRefresh
from dynamic_tables.reports.explain import explain
from dynamic_tables.reports.status import statuses
from dynamic_tables.reports.verify import verify
from dynamic_tables.results import Explanation, Outcome, RefreshResult, Status, Verification
from dynamic_tables.syntax.statements import same_tokens, single_query

if TYPE_CHECKING:
    from dynamic_tables.runner import EmbeddedRunner

Name = str | TableName
_log = logging.getLogger("dynamic_tables")


class DynamicTables:
    """The dynamic tables behind a connection. It works on cursors of its own, and sees only committed data."""

    def __init__(self, connection: duckdb.DuckDBPyConnection | Engine) -> None:
        if not isinstance(connection, Engine) and not hasattr(connection, "cursor"):
            raise ConfigError(f"{connection!r} is not a DuckDB connection. Pass the result of duckdb.connect().")
        self.engine = connection if isinstance(connection, Engine) else DuckDBEngine(connection)

    def create(self, name: Name, sql: str, /, **config: Any) -> list[RefreshResult]:
        """Creates and fills a dynamic table, or updates its definition. One whose query is the same keeps its rows."""
        parsed = parse_config(str(self.qualify(name)), config)
        for note in self.notes(name, parsed):
            _log.warning(note)
        return self.deploy(name, sql, parsed, replace=False, refresh=False)

    def deploy(
        self,
        name: Name,
        sql: str,
        config: Config,
        *,
        origin: Origin | None = None,
        full: bool = False,
        replace: bool = True,
        columns_ddl: str | None = None,
        fresh: Collection[TableName] = (),
        refresh: bool = True,
    ) -> list[RefreshResult]:
        """Stores a definition and refreshes the table, or changes nothing at all. The table's result is the last."""
        table = self.qualify(name)
        refuse_keys(str(table), config, self.engine.refused_keys)
        sql = single_query(str(table), sql)
        with _naming(table):
            self.engine.check_query(sql)
        definition = Definition(sql, config, self.engine.settings(table.database), origin, columns_ddl)

        def step(work: TableRefresh, record: Record, forced: Rebuild | None) -> RefreshResult | None:
            if config.initialize == "on_schedule" and not record.progress.filled:
                return work.create_empty()
            if not refresh and work.must_rebuild():
                raise _NeedsRefresh
            return work.run(forced) if refresh else None

        def prepare(session: Session, catalog: Catalog) -> None:
            register(session, catalog, table, definition, replace)

        with self.engine.lock(table.database):
            refresh = refresh or not self._keeps_its_rows(table, definition)
            request = Request([table], full, fresh, prepare=prepare, step=step)
            if not refresh:
                with suppress(_NeedsRefresh):
                    return run_round(self.engine, table.database, _without_parents(request, self.records())).checked()
                refresh = True
            return run_round(self.engine, table.database, request).checked()

    def notes(self, name: Name, config: Config) -> list[str]:
        """What to tell the user about config keys that have no effect."""
        ignored = self.engine.ignored_keys.intersection(config.as_mapping())
        return [*config.notes, *(f"{name}: {key} has no effect on this engine." for key in sorted(ignored))]

    def configure_source(self, name: Name, /, **keys: Any) -> None:
        """Sets how a source is captured, from the next refresh on. A lake table is loaded at once, under `name`."""
        table = self.qualify(name)
        config = parse_source_config(str(table), keys).as_mapping()
        # Each database whose dynamic tables may read the source keeps its config.
        homes = [self.qualify("any").database, *self.engine.databases(), *[table.database] * ("format" in config)]
        for database in dict.fromkeys(homes):
            with reading(self.engine, database) as (_, catalog):
                if "format" not in config and catalog.tracking(Source(table)).config == config:
                    continue
            with writing(self.engine, database) as (_, _, feed):
                feed.configure(Source(table), config)

    def refresh(self, name: Name | None = None, *more: Name, full: bool = False) -> list[RefreshResult]:
        """Refreshes the tables, parents first; all of them if none is named. `full` rebuilds those named."""
        tables = None if name is None else [self.qualify(each) for each in (name, *more)]
        return self.run(Request(tables, full)).checked()

    def run(self, request: Request) -> Outcome:
        """A refresh that reports the tables that failed, where `refresh` raises."""
        return run_rounds(self.engine, request)

    def backfill(self, name: Name, where: str) -> list[RefreshResult]:
        """Computes the rows that match again, frozen or not, and passes the difference through every descendant."""
        return backfill(self.engine, self._names(name)[0], where)

    def explain(self, name: Name) -> Explanation:
        table = self.qualify(name)
        with reading(self.engine, table.database) as (session, catalog):
            record = catalog.get(table)
            with session.using(_only_pinned(session, record.definition)), _naming(table):
                return explain(
                    session,
                    session.feed(catalog),
                    record,
                    record.plan or plan_query(session.inspector, record.definition.sql),
                )

    def verify(self, name: Name) -> Verification:
        """Compares the table, as it is, with its query. It does not refresh."""
        table = self.qualify(name)
        with reading(self.engine, table.database) as (session, catalog):
            record = catalog.get(table)
            with session.using(_only_pinned(session, record.definition)), _naming(table):
                return verify(session, record)

    def status(self, name: Name | None = None, *more: Name) -> list[Status]:
        records: list[Record] = []
        sizes: dict[TableName, int] = {}
        for database in self.engine.databases():
            with reading(self.engine, database) as (_, catalog):
                by_id = catalog.store.state_bytes()
                records += catalog.tables.values()
                sizes |= {record.name: by_id.get(record.id, 0) for record in catalog.tables.values()}
        wanted = self._names(name, *more) if name else sizes
        return [status for table, status in statuses(records, sizes).items() if table in wanted]

    def history(self, name: Name | None = None, *more: Name, limit: int = 1000) -> list[RefreshResult]:
        """Past refreshes, newest first."""
        if not isinstance(limit, int) or limit < 0:
            raise ConfigError(f"limit {limit!r} is not a number of refreshes. Give a whole number, such as 100.")
        wanted = self._names(name, *more) if name else None
        results = []
        for database in self.engine.databases():
            with reading(self.engine, database) as (_, catalog):
                ids = [record.id for record in catalog.tables.values() if not wanted or record.name in wanted]
                results += catalog.store.history(ids, limit)
        return sorted(results, key=lambda result: -result.started_at)[:limit]

    def suspend(self, name: Name, *more: Name) -> None:
        """The runner leaves the tables alone, and their dependents wait, until `resume`."""
        for record in self._editing(name, *more):
            record.progress.suspended = True

    def resume(self, name: Name, *more: Name) -> None:
        for record in self._editing(name, *more):
            record.progress.suspended, record.progress.failures = False, 0

    def drop(self, name: Name, *more: Name) -> None:
        """Drops the tables and their state. Refuses one that another dynamic table reads."""
        wanted = self._names(name, *more)
        records = self.records()
        for table in wanted:
            refuse_if_read(table, (record for record in records.values() if record.name not in wanted))
        children_first = [table for table in reversed(records) if table in wanted]
        for database, tables in itertools.groupby(children_first, key=lambda table: table.database):
            with writing(self.engine, database) as (session, catalog, _):
                for table in tables:
                    record = catalog.get(table)
                    unregister(session, catalog, table, drop=True)
                    registrations.forget(session, record)

    def release(self, name: Name) -> None:
        """Makes a dynamic table an ordinary one: its state goes, and its rows stay."""
        table = self.qualify(name)
        if self.definition(table):
            with writing(self.engine, table.database) as (session, catalog, _):
                registrations.forget(session, catalog.get(table))
                unregister(session, catalog, table, drop=False)

    def runner(self, **options: Any) -> EmbeddedRunner:
        """The scheduler, on a thread of this process, for use in a `with` statement."""
        from dynamic_tables.runner import EmbeddedRunner

        return EmbeddedRunner(self, **options)

    def definition(self, name: Name) -> Definition | None:
        table = self.qualify(name)
        with reading(self.engine, table.database) as (_, catalog):
            return catalog.tables[table].definition if table in catalog.tables else None

    def records(self) -> dict[TableName, Record]:
        """The catalog's record of every dynamic table, parents first."""
        return all_records(self.engine)

    def qualify(self, name: Name) -> TableName:
        return name if isinstance(name, TableName) else self.engine.qualify(split_name(name))

    def _names(self, name: Name, *more: Name) -> list[TableName]:
        records = self.records()
        names = [self.qualify(each) for each in (name, *more)]
        for table in names:
            if table not in records:
                raise not_dynamic(table)
        return names

    def _keeps_its_rows(self, table: TableName, definition: Definition) -> bool:
        earlier = self.definition(table)
        if not earlier or not same_tokens(earlier.sql, definition.sql) or earlier.settings != definition.settings:
            return False
        return earlier.config.refresh_mode == "incremental" or definition.config.refresh_mode != "incremental"

    def _editing(self, *names: Name) -> Iterator[Record]:
        for database, tables in itertools.groupby(self._names(*names), key=lambda table: table.database):
            with writing(self.engine, database) as (_, catalog, _):
                yield from map(catalog.get, tables)


class _NeedsRefresh(Exception):
    """A new config has work to do after all. The table then reads its sources, so its parents must be as new."""


def _without_parents(request: Request, known: Collection[TableName]) -> Request:
    return replace(request, fresh=list(known))


def _only_pinned(session: Session, definition: Definition) -> Definition:
    config = replace(definition.config, refresh_settings=None)
    return replace(definition, config=config, settings=session.pinned(definition))


@contextmanager
def _naming(table: TableName) -> Iterator[None]:
    try:
        yield
    except EngineError as error:
        raise EngineError(f"{table}: {str(error).rstrip('.')}. Fix the query or its sources.") from None
