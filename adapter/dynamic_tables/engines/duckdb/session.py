"""A cursor of our own on the user's DuckDB database. Its temporary tables and settings end with it."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import duckdb

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.definition import Definition
from dynamic_tables.engines.duckdb.capture.feed import DuckDBFeed
from dynamic_tables.engines.duckdb.capture.side_feed import DuckDBSideFeed
from dynamic_tables.engines.duckdb.catalog_store import Decoded, DuckDBCatalogStore
from dynamic_tables.engines.duckdb.dialect import DuckDBDialect
from dynamic_tables.engines.duckdb.functions import Registrations
from dynamic_tables.engines.duckdb.inspector import DuckDBInspector
from dynamic_tables.engines.duckdb.plugins import Plugins
from dynamic_tables.engines.duckdb.row_counts import RowCounts
from dynamic_tables.engines.duckdb.served.sources import ServedWatch
from dynamic_tables.engines.duckdb.settings import LOCKED, apply_pinned, overridden, settings_of
from dynamic_tables.engines.duckdb.table_store import DuckDBTableStore
from dynamic_tables.engines.duckdb.write_detector import Watch
from dynamic_tables.engines.session import INTERNAL_SCHEMA, Session
from dynamic_tables.errors import EngineError, Interrupted, TimedOut
from dynamic_tables.names import TableName, fold, literal, quote
from dynamic_tables.syntax.statements import tables_named

_INTERRUPTED = "The refresh was interrupted, and nothing was changed."


def engine_error(error: duckdb.Error) -> EngineError | Interrupted:
    if isinstance(error, duckdb.InterruptException) and "maximum execution time" in str(error):
        return TimedOut("a statement ran past max_execution_time")
    if isinstance(error, duckdb.InterruptException):
        return Interrupted(_INTERRUPTED)
    # The excerpt would point into generated SQL, which the user did not write.
    return EngineError(" ".join(re.sub(r"\n+LINE \d+:.*", "", str(error), flags=re.S).split())[:1000])


class DuckDBSession(Session):
    inspector: DuckDBInspector

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        database: str,
        watch: Watch,
        decoded: Decoded,
        registrations: Registrations,
        plugins: Plugins,
    ) -> None:
        super().__init__(database)
        self.connection, self.registrations, self.plugins = connection, registrations, plugins
        self.inspector = DuckDBInspector(self)
        self.dialect = DuckDBDialect(self.inspector.has_many_row_groups)
        self.search_path = [(database, "main")]
        self.after_commit: list[Callable[[], None]] = []
        self.resources = ExitStack()
        """Closed with the session, whether or not it has committed."""
        self.is_cancelled = False
        self.is_beside = False
        """Whether it is that of a side round, which writes nothing that tables share."""
        self.expected: set[TableName] = set()
        self.row_counts = RowCounts(self)
        self._watch = watch
        self.served = watch if isinstance(watch, ServedWatch) else None
        """While a server has clients on the database."""
        self._decoded = decoded
        self._settings: dict[str, Any] | None = None
        self._outer_settings: list[dict[str, Any]] = []
        self._last_error: duckdb.Error | None = None
        self._seen: set[TableName] = set()
        self.changed_settings: set[str] = set()
        self._errors_abort = False
        self._set_if_allowed(
            f"USE {quote(database)}.main; SET python_enable_replacements = false; SET enable_progress_bar = false"
        )

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        rows = self.fetch(sql, parameters)
        return rows[0][0] if rows and isinstance(rows[0][0], int) else 0

    def fetch(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        return self.trace.run(sql, lambda: self._fetch(sql, parameters), self._row_count)

    def _row_count(self, rows: list[tuple[Any, ...]]) -> int | None:
        if [column[0] for column in self.connection.description or ()] in (["Count"], ["Success"]):
            return rows[0][0] if rows else None
        return len(rows)

    def _fetch(self, sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        if (
            self._errors_abort
            and sql.startswith("DESCRIBE")
            and not (self.inspector.has_seen_ddl and tables_named(sql))
        ):
            self._try_aside(sql)
        try:
            return self.connection.execute(sql, parameters or None).fetchall()
        except duckdb.Error as error:
            # Once an error has ended the transaction, that error is the cause of every later one.
            if not self._last_error or "transaction is aborted" not in str(error):
                self._last_error = error
            raise engine_error(self._last_error) from error
        except RuntimeError as error:
            if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise

    def raise_if_cancelled(self) -> None:
        if self.is_cancelled:
            raise Interrupted(_INTERRUPTED)

    def can_interrupt(self, record: Record) -> bool:
        called = (each for each in (record.plan.dependencies if record.plan else ()) if each.arguments is not None)
        return not any(self.inspector.calls_python(each.parts[0]) for each in called)

    def interrupt(self) -> None:
        self.connection.interrupt()

    def execute_aside(self, sql: str) -> None:
        """Commits at once, whatever becomes of the round."""
        try:
            with self.connection.cursor() as cursor:
                cursor.execute(sql)
        except duckdb.Error as error:
            raise engine_error(error) from error

    def _set_if_allowed(self, statements: str) -> bool:
        try:
            self.execute(statements)
        except EngineError as error:
            if LOCKED not in str(error):
                raise
            return False
        return True

    def _try_aside(self, sql: str) -> None:
        """Raises what the statement would, if it does not bind, without ending the transaction."""
        path = ",".join(f"{quote(database)}.{quote(schema)}" for database, schema in self.search_path)
        with self.connection.cursor() as cursor:
            try:
                cursor.execute(f"SET search_path = {literal(path)}").execute(sql)
            except duckdb.Error as error:
                if isinstance(error, duckdb.BinderException | duckdb.ParserException):
                    raise engine_error(error) from error

    def would_hide(self, name: str) -> bool:
        return name in self.inspector.relation_names

    def scratch(self, name: str, query: str) -> tuple[str, str]:
        return name, f"CREATE TEMP TABLE {name} AS\n{query}"

    @cached_property
    def databases(self) -> dict[str, tuple[str, str | None]]:
        """The type and the file of each attached database, by folded name."""
        return {
            fold(name): (type_, path)
            for name, type_, path in self.fetch("SELECT database_name, type, path FROM duckdb_databases()")
        }

    @property
    def kind(self) -> str:
        """`duckdb`, or the type with which another kind of catalog was attached."""
        return self.databases[fold(self.database)][0]

    @property
    def path(self) -> str | None:
        return self.databases[fold(self.database)][1]

    @cached_property
    def is_encrypted(self) -> bool:
        return self.inspector.value(
            f"SELECT encrypted FROM duckdb_databases() WHERE database_name = {literal(self.database)}"
        )

    def begin_reading(self) -> None:
        # The planner tries expressions out, and one that does not bind must not end the transaction.
        policy = "SET SESSION default_transaction_invalidation_policy = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE'"
        self._errors_abort = not self._set_if_allowed(policy)
        self.execute("BEGIN")

    def begin(self) -> float:
        moment = self._watch.snapshot_time = time.time()
        self.is_writing = True
        self._watch.begin(self.path)
        self.begin_reading()
        return moment

    def commit(self) -> None:
        self.execute("COMMIT")
        while self.after_commit:
            self.after_commit.pop()()
        if not self.is_beside:
            self._watch.committed(self.path, self._seen)

    def roll_back(self) -> bool:
        return True

    def expect(self, names: Iterable[TableName]) -> None:
        self.expected = set(names)
        self.row_counts = RowCounts(self, names)

    def is_untouched(self, name: TableName) -> bool:
        if name.key[0] != fold(self.database) or not self.is_writing or self.is_beside:
            return False
        self._seen.add(name)
        return self._watch.is_untouched(name)

    def pinned(self, definition: Definition) -> dict[str, Any]:
        return settings_of(definition)

    @contextmanager
    def using(self, definition: Definition) -> Iterator[None]:
        self._apply(self.pinned(definition))
        self._outer_settings.append(self.pinned(definition))
        try:
            with overridden(self, definition.config.refresh_settings or {}):
                yield
        finally:
            self._outer_settings.pop()
        if self._outer_settings:
            self._apply(self._outer_settings[-1])

    def check_functions(self) -> None:
        self._decoded.shadowing_macros.check(self)

    def has_shadowing_macros(self) -> bool:
        return bool(self._decoded.shadowing_macros.names)

    def shadowing_macros(self, text: str) -> dict[str, str]:
        called = self._decoded.shadowing_macros.names & self.inspector.reached_functions(text)
        return {name: found for name in sorted(called) if (found := self.inspector.macro_fingerprint(name, 0))}

    def _apply(self, settings: dict[str, Any]) -> None:
        if settings != self._settings:
            apply_pinned(self, settings, self._settings or {})
            self._settings = settings
            self.inspector.forget_settings()

    def load_catalog(self) -> Catalog:
        return Catalog(DuckDBCatalogStore(self, self._decoded), self.database)

    def feed(self, catalog: Catalog) -> DuckDBFeed:
        return DuckDBFeed(self, catalog)

    def side_feed(self, catalog: Catalog, before: DuckDBSession) -> DuckDBSideFeed:
        self.is_beside = True
        return DuckDBSideFeed(self, catalog, before)

    def table_store(self, record: Record) -> DuckDBTableStore:
        return DuckDBTableStore(self, record)

    def user_types(self, text: str) -> list[str]:
        return self.inspector.user_types(text)

    def replace_table(self, name: TableName, query: str, columns_ddl: str | None, keep_definition: bool) -> int:
        """`keep_definition` says that its DDL comes out as it was."""
        if not keep_definition:
            if not self.inspector.find(name.key):
                self.create_schema(name)
            elif self.inspector.is_view(name):
                self.drop_table(name)
        if columns_ddl:
            self.execute(f"CREATE OR REPLACE TABLE {name.sql} {columns_ddl}")
            rows = self.execute(f"INSERT INTO {name.sql} BY NAME\n{query}")
        else:
            rows = self.execute(f"CREATE OR REPLACE TABLE {name.sql} AS\n{query}")
        if not keep_definition:
            self.inspector.note_table(name)
        # A PIVOT without listed values runs as several statements, and reports no count.
        return rows or self.inspector.value(f"SELECT count(*) FROM {name.sql}")

    def create_schema(self, name: TableName) -> None:
        self.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(name.database)}.{quote(name.schema)}")

    def drop_table(self, name: TableName) -> None:
        if self.inspector.find(name.key):
            self.execute(f"DROP {'VIEW' if self.inspector.is_view(name) else 'TABLE'} {name.sql}")
            self.inspector.forget()

    def drop_internal(self, prefix: str) -> None:
        owned = self.fetch(
            f"SELECT table_name FROM duckdb_tables() WHERE database_name = {literal(self.database)} "
            f"AND schema_name = '{INTERNAL_SCHEMA}' AND system.main.starts_with(table_name, {literal(prefix)})"
        )
        for (name,) in owned:
            self.execute(f"DROP TABLE {self.internal(name)}")
