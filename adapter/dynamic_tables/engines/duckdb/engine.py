"""Dynamic tables on a DuckDB connection."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import duckdb

from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.claims import Claims
from dynamic_tables.engines.duckdb.capture.methods import METHODS
from dynamic_tables.engines.duckdb.catalog_store import Decoded
from dynamic_tables.engines.duckdb.cursor_setup import plugins_of, set_up_like
from dynamic_tables.engines.duckdb.functions import Registrations
from dynamic_tables.engines.duckdb.locks import beside_runner, database_lock, runner_lags
from dynamic_tables.engines.duckdb.session import DuckDBSession, engine_error
from dynamic_tables.engines.duckdb.settings import ask, pinned_settings
from dynamic_tables.engines.duckdb.write_detector import DuckDBWriteDetector, FileWriteDetector, file_signature
from dynamic_tables.engines.engine import Engine, Lags
from dynamic_tables.engines.registrations import PACKAGE_SCHEMA
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.errors import ConfigError, EngineError
from dynamic_tables.names import TableName, fold, literal, quote

_REGISTRATIONS: WeakKeyDictionary[object, Registrations] = WeakKeyDictionary()


class DuckDBEngine(Engine):
    ignored_keys = frozenset({"distribution_key"})

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        write_detector: DuckDBWriteDetector | None = None,
        decoded: dict[str, Decoded] | None = None,
    ) -> None:
        """Engines on one DuckDB instance may share `decoded`, which is by database."""
        if not hasattr(connection, "cursor"):
            raise ConfigError(f"{connection!r} is not a DuckDB connection. Pass the result of duckdb.connect().")
        self.connection = connection
        self._write_detector: DuckDBWriteDetector = write_detector or FileWriteDetector()
        self._registrations = _REGISTRATIONS.setdefault(connection, Registrations())
        self._decoded = {} if decoded is None else decoded
        self._cursors: set[duckdb.DuckDBPyConnection] = set()
        self._sessions: set[DuckDBSession] = set()
        self._cancellations: set[threading.Event] = set()
        """One for each holder of a lock, who may be waiting for a side round."""

    def on(
        self, cursor: duckdb.DuckDBPyConnection | None = None, write_detector: DuckDBWriteDetector | None = None
    ) -> DuckDBEngine:
        """Another engine on the same database, which is cancelled by itself. Tables pin that cursor's settings."""
        connection = set_up_like(self.connection, cursor) if cursor else self.connection
        engine = DuckDBEngine(connection, write_detector or self._write_detector, self._decoded)
        engine._registrations = self._registrations
        return engine

    def settle(self) -> None:
        """Before closing: checkpoints, and remembers the files, so that after `reopen` nothing needs a scan."""
        assert isinstance(self._write_detector, FileWriteDetector)
        with suppress(EngineError):
            for database, file in self._write_detector.files.items():
                with self.session(database) as session:
                    if session.kind != "duckdb":
                        continue
                    path = session.path
                    file.begin(path)
                    session.execute(f"CHECKPOINT {quote(database)}")
                    file.remember(path)

    def reopen(self, connection: duckdb.DuckDBPyConnection, write_detector: DuckDBWriteDetector) -> None:
        self.connection, self._write_detector = connection, write_detector
        self._registrations = replace(self._registrations, may_be_replaced=False)

    def attached_files(self) -> dict[str, str]:
        """The path of each DuckDB file behind the connection, by the folded name of its database."""
        with self._cursor() as cursor:
            found = cursor.execute("SELECT database_name, path FROM duckdb_databases() WHERE type = 'duckdb'")
            return {fold(name): path for name, path in found.fetchall() if file_signature(path)}

    @contextmanager
    def session(self, database: str) -> Iterator[DuckDBSession]:
        with self._cursor() as cursor:
            session = DuckDBSession(
                cursor,
                database,
                self._write_detector.watch(database),
                self._decoded.setdefault(database, Decoded()),
                self._registrations,
                plugins_of(self.connection),
            )
            self._sessions.add(session)
            with session.resources:
                session.resources.callback(self._sessions.discard, session)
                yield session

    @contextmanager
    def lock(self, database: str) -> Iterator[Claims]:
        self._cancellations.add(cancelled := threading.Event())
        try:
            with database_lock(self.connection, database, cancelled) as claims:
                yield claims
        finally:
            self._cancellations.remove(cancelled)

    def beside_runner(self, lags: Callable[[], Lags]) -> AbstractContextManager[None]:
        return beside_runner(self.connection, lags)

    def runner_lags(self) -> Lags | None:
        return runner_lags(self.connection)

    def databases(self) -> list[str]:
        with self._cursor() as cursor:
            found = cursor.execute(
                "SELECT database_name FROM duckdb_schemas() "
                f"WHERE schema_name IN ('{INTERNAL_SCHEMA}', '{PACKAGE_SCHEMA}')"
            )
            return sorted({name for (name,) in found.fetchall()})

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

    def follows_database(self, tracking: Tracking) -> bool:
        return tracking.method is not None and METHODS[tracking.method].follows_database

    def check_home(self, table: TableName) -> None:
        with self._cursor() as cursor:
            found = cursor.execute(
                f"SELECT type FROM duckdb_databases() WHERE database_name = {literal(table.database)}"
            )
            for (kind,) in found.fetchall():
                if kind != "duckdb":
                    raise ConfigError(
                        f"{table}: dynamic tables are not supported in {table.database}, a {kind} catalog. "
                        "Put the model in a local DuckDB database, from where it can read that catalog's tables."
                    )

    def check_query(self, sql: str) -> None:
        with self._cursor() as cursor:
            kinds = [statement.type.name for statement in cursor.extract_statements(sql)]
        if kinds not in (["SELECT"], ["MULTI"]):  # A PIVOT without listed values is MULTI.
            raise EngineError("a dynamic table is exactly one SELECT statement")

    def cancel(self) -> None:
        for cancelled in list(self._cancellations):
            cancelled.set()
        for session in list(self._sessions):
            session.is_cancelled = True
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
