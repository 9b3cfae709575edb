"""The Python API. dbt and the command line go through it too."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from dynamic_tables.catalog.catalog import not_dynamic
from dynamic_tables.catalog.records import Record
from dynamic_tables.config import Config, parse_config, parse_source_config, refuse_tests
from dynamic_tables.definition import DataTest, Definition, Origin
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.engines.duckdb.shared_file import FileLocation
from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, split_name
from dynamic_tables.project.deployment import order_notes
from dynamic_tables.refresh import operations
from dynamic_tables.refresh.access import read_graph, reading
from dynamic_tables.refresh.backfill import backfill
from dynamic_tables.refresh.databases import run_rounds
from dynamic_tables.refresh.deploy import BeforeCommit, define, deploy
from dynamic_tables.refresh.request import Request
from dynamic_tables.refresh.round import OnStart
from dynamic_tables.reports.analyze import explain_analyze
from dynamic_tables.reports.explain import explain, rehearse
from dynamic_tables.reports.history import history
from dynamic_tables.reports.status import table_statuses
from dynamic_tables.reports.verify import verify
from dynamic_tables.results import Explanation, Outcome, RefreshResult, Status, Verification

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from dynamic_tables.embedded import EmbeddedRunner

Name = str | TableName
T = TypeVar("T")
_log = logging.getLogger("dynamic_tables")


class DynamicTables:
    """The dynamic tables behind a connection. It works on cursors of its own, and sees only committed data."""

    def __init__(self, connection: DuckDBPyConnection | Engine) -> None:
        self.engine = connection if isinstance(connection, Engine) else DuckDBEngine(connection)

    def create(self, name: Name, sql: str, /, **config: Any) -> list[RefreshResult]:
        """Creates and fills a dynamic table, or updates its definition. One whose query is the same keeps its rows."""
        parsed = parse_config(str(self.qualify(name)), config)
        refuse_tests(str(self.qualify(name)), parsed)
        for note in [*self.notes(name, parsed), *order_notes(str(name), parsed, sql)]:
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
        protected: bool = False,
        columns_ddl: str | None = None,
        fresh: Collection[TableName] = (),
        refresh: bool = True,
        tests: Sequence[DataTest] = (),
        before_commit: BeforeCommit | None = None,
    ) -> list[RefreshResult]:
        """Stores a definition and refreshes the table, or changes nothing at all. The table's result is the last."""
        table = self.qualify(name)
        definition = define(self.engine, table, sql, config, origin, columns_ddl, tests)
        return deploy(
            self.engine,
            table,
            definition,
            full=full,
            may_replace=replace,
            is_protected=protected,
            fresh=fresh,
            always_refresh=refresh,
            before_commit=before_commit,
        )

    def deploy_and_explain(self, *arguments: Any, **options: Any) -> tuple[list[RefreshResult], Explanation]:
        """As `deploy` and then `explain` without its advice, but it reads the catalog once."""
        explanations: list[Explanation] = []
        results = self.deploy(*arguments, **options, before_commit=lambda *state: explanations.append(rehearse(*state)))
        return results, explanations[-1]

    def notes(self, name: Name, config: Config) -> list[str]:
        """What to tell the user about config keys that have no effect."""
        ignored = self.engine.ignored_keys.intersection(config.as_mapping())
        return [*config.notes, *(f"{name}: {key} has no effect on this engine." for key in sorted(ignored))]

    def configure_source(self, name: Name, /, **keys: Any) -> None:
        """Sets how a source is captured, from the next refresh on. A lake table is loaded at once, under `name`."""
        table = self.qualify(name)
        operations.configure_source(self.engine, table, parse_source_config(str(table), keys))

    def refresh(self, name: Name | None = None, *more: Name, full: bool = False) -> list[RefreshResult]:
        """Refreshes the tables, parents first; all of them if none is named. `full` rebuilds those named."""
        tables = None if name is None else [self.qualify(each) for each in (name, *more)]
        return self.run(Request(tables, full)).checked()

    def run(self, request: Request, on_start: OnStart | None = None) -> Outcome:
        """A refresh that reports the tables that failed, where `refresh` raises."""
        return run_rounds(self.engine, request, on_start)

    def backfill(self, name: Name, where: str) -> list[RefreshResult]:
        """Computes the rows that match again, frozen or not, and passes the difference through every descendant."""
        return backfill(self.engine, self._names(name)[0], where)

    def explain(self, name: Name, *, analyze: bool = False) -> Explanation:
        """With `analyze`, it refreshes the table, and also has the statements that ran."""
        return (explain_analyze if analyze else explain)(self.engine, self.qualify(name))

    def verify(self, name: Name) -> Verification:
        """Compares the table, as it is, with its query. It does not refresh."""
        return verify(self.engine, self.qualify(name))

    def status(self, name: Name | None = None, *more: Name) -> list[Status]:
        wanted = self._names(name, *more) if name else None
        found = table_statuses(read_graph(self.engine, with_sizes=True))
        now = time.time()
        return [each.status_at(now) for each in found if wanted is None or each.name in wanted]

    def history(self, name: Name | None = None, *more: Name, limit: int = 1000) -> list[RefreshResult]:
        """Past refreshes, newest first."""
        if not isinstance(limit, int) or limit < 0:
            raise ConfigError(f"limit {limit!r} is not a number of refreshes. Give a whole number, such as 100.")
        return history(self.engine, self._names(name, *more) if name else None, limit)

    def suspend(self, name: Name, *more: Name) -> None:
        """The runner leaves the tables alone, and their dependents wait, until `resume`."""
        operations.suspend(self.engine, self._names(name, *more))

    def resume(self, name: Name, *more: Name) -> None:
        operations.resume(self.engine, self._names(name, *more))

    def drop(self, name: Name, *more: Name) -> None:
        """Drops the tables and their state. Refuses one that another dynamic table reads."""
        operations.drop(self.engine, self._names(name, *more))

    def release(self, name: Name) -> None:
        """Makes a dynamic table an ordinary one: its state goes, and its rows stay."""
        if self.definition(name):
            operations.release(self.engine, self.qualify(name))

    def prune(self, *names: Name, copies: Iterable[str | Path] = (), delete: bool = False) -> list[Path]:
        """The cold files that neither this database nor any of its `copies` lists. With `delete`, they are deleted."""
        keep = set()
        for copy in copies:
            with FileLocation(Path(copy).expanduser()).database().open(read_only=True) as engine:
                records = read_graph(engine).records.values()
            keep |= {file.path for record in records for file in record.progress.storage.cold_files or ()}
        return operations.prune_cold_files(self.engine, self._names(*names) if names else self.records(), keep, delete)

    def runner(self, **options: Any) -> EmbeddedRunner:
        """The scheduler, on a thread of this process, for use in a `with` statement."""
        # It brings the server along, which would add half a second to every dbt command.
        from dynamic_tables.embedded import EmbeddedRunner

        return EmbeddedRunner(self.engine, DynamicTables, **options)

    def definition(self, name: Name) -> Definition | None:
        table = self.qualify(name)
        with reading(self.engine, table.database) as (_, catalog):
            return catalog.tables[table].definition if table in catalog.tables else None

    def records(self) -> dict[TableName, Record]:
        """The catalog's record of every dynamic table, parents first."""
        return read_graph(self.engine).records

    def apply(self, function: Callable[..., T], *arguments: Any) -> T:
        """Calls a function of the library with the engine, in whichever process has the database."""
        return function(self.engine, *arguments)

    def cancel(self) -> None:
        """Interrupts what is running, from another thread."""
        self.engine.cancel()

    def qualify(self, name: Name) -> TableName:
        return name if isinstance(name, TableName) else self.engine.qualify(split_name(name))

    def _names(self, name: Name, *more: Name) -> list[TableName]:
        records = self.records()
        names = [self.qualify(each) for each in (name, *more)]
        for table in names:
            if table not in records:
                raise not_dynamic(table)
        return names
