"""A cursor of our own on the user's DuckDB database. Its temporary tables and settings end with it."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

import duckdb

from dynamic_tables.capture.shared_log import SharedLog
from dynamic_tables.catalog import registrations
from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.definition import Definition
from dynamic_tables.engines.base import INTERNAL_SCHEMA, Session
from dynamic_tables.engines.duckdb.catalog_store import DuckDBCatalogStore, EntryCache
from dynamic_tables.engines.duckdb.dialect import DuckDBDialect
from dynamic_tables.engines.duckdb.inspector import DuckDBInspector
from dynamic_tables.engines.duckdb.keeper import DuckDBKeeper
from dynamic_tables.engines.duckdb.row_counts import RowCounts
from dynamic_tables.engines.duckdb.settings import apply_pinned, overridden, settings_of
from dynamic_tables.engines.duckdb.stillness import Stillness
from dynamic_tables.errors import EngineError, Interrupted
from dynamic_tables.names import TableName, fold, literal, quote


def engine_error(error: duckdb.Error) -> EngineError | Interrupted:
    if isinstance(error, duckdb.InterruptException):
        return Interrupted("The refresh was interrupted, and nothing was changed.")
    # The excerpt would point into generated SQL, which the user did not write.
    return EngineError(" ".join(re.sub(r"\n+LINE \d+:.*", "", str(error), flags=re.S).split())[:1000])


def _is_about(name: TableName) -> str:
    parts = zip(("database_name", "schema_name", "table_name"), name.key, strict=True)
    return " AND ".join(f"lower({column}) = lower({literal(part)})" for column, part in parts)


class DuckDBSession(Session):
    INDEX_PREFIX = "dynamic_index_"
    inspector: DuckDBInspector

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, database: str, stillness: Stillness, entries: EntryCache
    ) -> None:
        super().__init__(database)
        self.connection = connection
        self.dialect = DuckDBDialect()
        self.inspector = DuckDBInspector(self)
        self.search_path = [(database, "main")]
        self.after_commit: list[Callable[[], None]] = []
        self.row_counts = RowCounts(self)
        self._stillness = stillness
        self._entries = entries
        self._settings: dict[str, Any] | None = None
        self._last_error: duckdb.Error | None = None
        self._untouched: set[TableName] = set()
        self._seen: set[TableName] = set()
        self.execute(
            f"USE {quote(database)}.main; SET python_enable_replacements = false; SET enable_progress_bar = false"
        )

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        rows = self.fetch(sql, parameters)
        return rows[0][0] if rows and isinstance(rows[0][0], int) else 0

    def fetch(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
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
    def path(self) -> str | None:
        return self.databases[fold(self.database)][1]

    def begin_reading(self) -> None:
        # The planner tries expressions out, and one that does not bind must not end the transaction.
        self.execute("SET SESSION default_transaction_invalidation_policy = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE'")
        self.execute("BEGIN")

    def begin(self) -> float:
        moment, self.is_writing = time.time(), True
        self.begin_reading()
        self._untouched = self._stillness.begin(self.path)
        return moment

    def commit(self) -> None:
        self.execute("COMMIT")
        while self.after_commit:
            self.after_commit.pop()()
        self._stillness.committed(self.path)
        self._stillness.remember(self.path, self._untouched | self._seen)

    def undo(self) -> bool:
        return True

    def expect(self, names: Iterable[TableName]) -> None:
        self.row_counts = RowCounts(self, names)

    def is_untouched(self, name: TableName) -> bool:
        if name.key[0] == fold(self.database):
            self._seen.add(name)
        return name in self._untouched

    def pinned(self, definition: Definition) -> dict[str, Any]:
        return settings_of(definition)

    @contextmanager
    def using(self, definition: Definition) -> Iterator[None]:
        if (settings := self.pinned(definition)) != self._settings:
            apply_pinned(self, settings, self._settings or {})
            self._settings = settings
        with overridden(self, definition.config.refresh_settings or {}):
            yield

    def catalog(self) -> Catalog:
        catalog = Catalog(DuckDBCatalogStore(self, self._entries), self.database)
        registrations.adopt(self, catalog)
        return catalog

    def feed(self, catalog: Catalog) -> SharedLog:
        return SharedLog(self, catalog)

    def keeper(self, record: Record) -> DuckDBKeeper:
        return DuckDBKeeper(self, record)

    def user_types(self, text: str) -> list[str]:
        named = (t for t in self._user_types if re.search(rf"(?<!\w){re.escape(t.name)}(?!\w)", text, re.I))
        return sorted(f"{t} {self.inspector.describe(f'SELECT CAST(NULL AS {t.sql})')[0][1]}" for t in named)

    @cached_property
    def _user_types(self) -> list[TableName]:
        found = self.fetch("SELECT database_name, schema_name, type_name FROM duckdb_types() WHERE NOT internal")
        return [TableName(*parts) for parts in found]

    def replace_table(self, name: TableName, query: str, columns_ddl: str | None, keep_definition: bool) -> int:
        """With `keep_definition`, the comments and indexes that others gave the table come back."""
        if not keep_definition:
            found = self.inspector.find(name.key)
            if not found:
                self.create_schema(name)
            elif found.view_sql is not None or self.inspector.is_tiered(name):
                self.drop_table(name)
            self.inspector.forget()
        is_annotated = keep_definition and name.key in self._annotated
        others = f"{_is_about(name)} AND NOT starts_with(index_name, '{self.INDEX_PREFIX}')"
        indexes = self.fetch(f"SELECT sql FROM duckdb_indexes() WHERE {others}") if is_annotated else []
        with self.keeping_comments(name) if is_annotated else nullcontext():
            if columns_ddl:
                self.execute(f"CREATE OR REPLACE TABLE {name.sql} {columns_ddl}")
                rows = self.execute(f"INSERT INTO {name.sql} BY NAME\n{query}")
            else:
                rows = self.execute(f"CREATE OR REPLACE TABLE {name.sql} AS\n{query}")
        for (statement,) in indexes:
            self.execute(statement)
        # A PIVOT without listed values runs as several statements, and reports no count.
        return rows or self.inspector.value(f"SELECT count(*) FROM {name.sql}")

    @cached_property
    def _annotated(self) -> set[tuple[str, ...]]:
        """The tables with a comment or an index. Asking about one table takes as long as asking about all."""
        lists = ("duckdb_indexes()", *(f"duckdb_{what}() WHERE comment IS NOT NULL" for what in ("tables", "columns")))
        query = " UNION ".join(f"SELECT database_name, schema_name, table_name FROM {listing}" for listing in lists)
        return {TableName(*parts).key for parts in self.fetch(query)}

    def create_schema(self, name: TableName) -> None:
        self.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(name.database)}.{quote(name.schema)}")

    @contextmanager
    def keeping_comments(self, name: TableName) -> Iterator[None]:
        about = f"{_is_about(name)} AND comment IS NOT NULL"
        comments = self.fetch(
            f"SELECT 'TABLE', NULL, comment FROM duckdb_tables() WHERE {about} "
            f"UNION ALL SELECT 'VIEW', NULL, comment FROM duckdb_views() v(database_name, database_oid, schema_name, "
            f"schema_oid, table_name) WHERE {about} "
            f"UNION ALL SELECT 'COLUMN', column_name, comment FROM duckdb_columns() WHERE {about}"
        )
        yield
        for kind, column, comment in comments:
            subject = f"{name.sql}.{quote(column)}" if column else name.sql
            self.execute(f"COMMENT ON {kind} {subject} IS {literal(comment)}")

    def drop_table(self, name: TableName) -> None:
        if found := self.inspector.find(name.key):
            is_view = found.view_sql is not None or self.inspector.is_tiered(name)
            self.execute(f"DROP {'VIEW' if is_view else 'TABLE'} {name.sql}")
            self.inspector.forget()

    def drop_internal(self, prefix: str) -> None:
        owned = self.fetch(
            f"SELECT table_name FROM duckdb_tables() WHERE database_name = {literal(self.database)} "
            f"AND schema_name = '{INTERNAL_SCHEMA}' AND starts_with(table_name, {literal(prefix)})"
        )
        for (name,) in owned:
            self.execute(f"DROP TABLE {self.internal(name)}")
