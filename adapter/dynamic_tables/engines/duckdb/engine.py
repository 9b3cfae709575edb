"""Dynamic tables on a DuckDB connection."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import duckdb

from dynamic_tables.catalog.registrations import PACKAGE_SCHEMA
from dynamic_tables.engines.base import INTERNAL_SCHEMA, Engine
from dynamic_tables.engines.duckdb.catalog_store import EntryCache
from dynamic_tables.engines.duckdb.session import DuckDBSession, engine_error
from dynamic_tables.engines.duckdb.settings import ask, pinned_settings
from dynamic_tables.engines.duckdb.stillness import Stillness
from dynamic_tables.errors import ConfigError, EngineError
from dynamic_tables.names import TableName, fold, quote

# A file has one writing process, so a lock within the process is a lock on the database.
_LOCKS: dict[str, threading.RLock] = {}


class DuckDBEngine(Engine):
    ignored_keys = frozenset({"distribution_key"})

    def __init__(self, connection: duckdb.DuckDBPyConnection, is_only_writer: bool = False) -> None:
        """`is_only_writer`: nothing else in this process writes to the connection's databases."""
        self.connection = connection
        self._stillness: dict[str, Stillness] = defaultdict(lambda: Stillness(is_only_writer))
        self._entries: dict[str, EntryCache] = defaultdict(EntryCache)
        self._cursors: set[duckdb.DuckDBPyConnection] = set()

    def settle(self) -> None:
        """Before closing: checkpoints, and remembers the files, so that after `reopen` nothing needs a scan."""
        with suppress(EngineError):
            for database, stillness in self._stillness.items():
                with self.session(database) as session:
                    path = session.path
                    untouched = stillness.begin(path)
                    session.execute(f"CHECKPOINT {quote(database)}")
                    stillness.remember(path, untouched)

    def reopen(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    @contextmanager
    def session(self, database: str) -> Iterator[DuckDBSession]:
        with self._cursor() as cursor:
            yield DuckDBSession(cursor, database, self._stillness[database], self._entries[database])

    def lock(self, database: str) -> threading.RLock:
        return _LOCKS.setdefault(fold(database), threading.RLock())

    def databases(self) -> list[str]:
        with self._cursor() as cursor:
            found = cursor.execute(
                "SELECT DISTINCT database_name FROM duckdb_schemas() "
                f"WHERE schema_name IN ('{INTERNAL_SCHEMA}', '{PACKAGE_SCHEMA}')"
            )
            return sorted(name for (name,) in found.fetchall())

    def qualify(self, parts: tuple[str, ...]) -> TableName:
        with _translated():
            query = "SELECT current_database(), current_schema(), list([database_name, schema_name])"
            ((database, schema, schemas),) = ask(self.connection, f"{query} FROM duckdb_schemas()")
        spelled = {fold(name): name for name, _ in schemas}
        if (
            len(parts) == 2
            and fold(parts[0]) in spelled
            and [fold(database), fold(parts[0])] not in [list(map(fold, s)) for s in schemas]
        ):
            parts = (parts[0], "main", parts[1])
        parts = (*(database, schema)[: 3 - len(parts)], *parts)
        if fold(parts[0]) not in spelled:
            raise ConfigError(f"{'.'.join(parts)}: there is no database {parts[0]}. Attach it first.")
        return TableName(spelled[fold(parts[0])], *parts[1:])

    def settings(self, database: str) -> dict[str, Any]:
        with _translated():
            return pinned_settings(self.connection, database)

    def check_query(self, sql: str) -> None:
        with self._cursor() as cursor:
            kinds = [statement.type.name for statement in cursor.extract_statements(sql)]
        if kinds not in (["SELECT"], ["MULTI"]):  # A PIVOT without listed values is MULTI.
            raise EngineError("a dynamic table is exactly one SELECT statement")

    def cancel(self) -> None:
        for cursor in list(self._cursors):
            with suppress(duckdb.Error):
                cursor.interrupt()

    @contextmanager
    def _cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with _translated(), self.connection.cursor() as cursor:
            self._cursors.add(cursor)
            try:
                yield cursor
            finally:
                self._cursors.discard(cursor)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise engine_error(error) from error
