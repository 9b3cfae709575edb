"""A cursor of our own on the user's DuckDB database. Its temporary tables and settings end with it."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import duckdb

from dynamic_tables.capture.shared_log import SharedLog
from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.definition import Definition
from dynamic_tables.engines.base import INTERNAL_SCHEMA, Session
from dynamic_tables.engines.duckdb.catalog_store import DuckDBCatalogStore, EntryCache
from dynamic_tables.engines.duckdb.dialect import DuckDBDialect
from dynamic_tables.engines.duckdb.inspector import DuckDBInspector
from dynamic_tables.engines.duckdb.settings import apply_pinned, overridden
from dynamic_tables.engines.duckdb.stillness import Stillness, file_signature
from dynamic_tables.errors import EngineError, Interrupted
from dynamic_tables.names import TableName, fold, literal, quote


def engine_error(error: duckdb.Error) -> EngineError | Interrupted:
    if isinstance(error, duckdb.InterruptException):
        return Interrupted("The refresh was interrupted, and nothing was changed.")
    # The excerpt would point into generated SQL, which the user did not write.
    return EngineError(" ".join(re.sub(r"\n+LINE \d+:.*", "", str(error), flags=re.S).split())[:1000])


class DuckDBSession(Session):
    inspector: DuckDBInspector

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, database: str, stillness: Stillness, entries: EntryCache
    ) -> None:
        super().__init__(database)
        self.connection = connection
        self.dialect = DuckDBDialect()
        self.inspector = DuckDBInspector(self)
        self.search_path = [(database, "main")]
        self.has_written = False
        self._stillness = stillness
        self._entries = entries
        self._settings: object = None
        self._transaction = 0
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
            raise engine_error(error) from error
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
        self.execute("BEGIN; SET current_transaction_invalidation_policy = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE'")

    def begin(self) -> float:
        moment = time.time()
        self.begin_reading()
        self._transaction = self.inspector.value("SELECT txid_current()")
        self._untouched = self._stillness.begin(self._transaction, self.path)
        return moment

    def commit(self) -> None:
        self.execute("COMMIT")
        signature = file_signature(self.path)
        with suppress(EngineError):
            ((transaction, connections),) = self.fetch("SELECT txid_current(), count FROM duckdb_connection_count()")
            counts_here = fold(self.search_path[0][0]) == fold(self.database)
            if counts_here and self.has_written and transaction == self._transaction + 2:
                # With a third connection, a commit could be in the file and not yet have its number.
                self._stillness.signature = signature if connections <= 2 else None
                self._stillness.transaction = transaction
                self._stillness.tables = self._untouched | self._seen

    def undo(self) -> bool:
        return True

    def is_untouched(self, name: TableName) -> bool:
        if name.key[0] == fold(self.database):
            self._seen.add(name)
        return name in self._untouched

    @contextmanager
    def using(self, definition: Definition) -> Iterator[None]:
        if definition.settings != self._settings:
            apply_pinned(self, definition.settings)
            self._settings = definition.settings
        with overridden(self, definition.config.refresh_settings or {}):
            yield

    def catalog(self) -> Catalog:
        return Catalog(DuckDBCatalogStore(self, self._entries), self.database)

    def feed(self, catalog: Catalog) -> SharedLog:
        return SharedLog(self, catalog)

    def overwrite(self, record: Record, query: str, keep_definition: bool) -> int:
        name, columns_ddl = record.name, record.definition.columns_ddl
        if keep_definition and self._has_more_than_columns(name):
            self.execute(f"DELETE FROM {name.sql}")
            return self.execute(f"INSERT INTO {name.sql} BY NAME\n{query}")
        found = self.inspector.find(name.key)
        if found and found.view_sql is not None:
            self.drop_table(name)
        if not found:
            self.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(name.database)}.{quote(name.schema)}")
        if not keep_definition:
            self.inspector.forget()
        if not columns_ddl:
            return self.execute(f"CREATE OR REPLACE TABLE {name.sql} AS\n{query}")
        self.execute(f"CREATE OR REPLACE TABLE {name.sql} {columns_ddl}")
        return self.execute(f"INSERT INTO {name.sql} BY NAME\n{query}")

    def _has_more_than_columns(self, name: TableName) -> bool:
        """Replacing the table would lose its comments and indexes."""
        parts = zip(("database_name", "schema_name", "table_name"), name.key, strict=True)
        where = " AND ".join(f"lower({column}) = lower({literal(part)})" for column, part in parts)
        return bool(
            self.fetch(
                f"SELECT 1 FROM duckdb_tables() WHERE {where} AND (comment IS NOT NULL OR index_count > 0) "
                f"UNION ALL SELECT 1 FROM duckdb_columns() WHERE {where} AND comment IS NOT NULL"
            )
        )

    def drop_table(self, name: TableName) -> None:
        if found := self.inspector.find(name.key):
            self.execute(f"DROP {'TABLE' if found.view_sql is None else 'VIEW'} {name.sql}")
            self.inspector.forget()

    def drop_internal(self, prefix: str) -> None:
        owned = self.fetch(
            f"SELECT table_name FROM duckdb_tables() WHERE database_name = {literal(self.database)} "
            f"AND schema_name = '{INTERNAL_SCHEMA}' AND starts_with(table_name, {literal(prefix)})"
        )
        for (name,) in owned:
            self.execute(f"DROP TABLE {self.internal(name)}")
