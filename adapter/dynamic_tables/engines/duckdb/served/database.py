"""A DuckDB database that stays open, for the server's clients and for the rounds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dynamic_tables.engines.database import Database
from dynamic_tables.engines.duckdb.client_cursor import ClientCursor
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.engines.duckdb.served.bound_plans import steady_functions
from dynamic_tables.engines.duckdb.served.sources import ServedSources
from dynamic_tables.names import fold

_OWN_TRIGGERS = "SELECT table_name FROM duckdb_triggers() WHERE NOT starts_with(trigger_name, 'dynamic_tables_')"


class ServedDatabase(Database):
    write_detector: ServedSources

    def __init__(self, engine: DuckDBEngine, label: str, home: Path | None) -> None:
        """From now on, nothing may write through the engine's connection but `client` and the engine itself."""
        self.engine, self.label, self.home = engine, label, home
        self.write_detector = sources = ServedSources()
        engine.reopen(engine.connection, sources)
        with engine.connection.cursor() as cursor:
            sources.steady_functions = steady_functions(cursor)
            sources.with_triggers = {fold(name) for (name,) in cursor.execute(_OWN_TRIGGERS).fetchall()}

    @contextmanager
    def open(
        self, wait: float = 0, on_wait: Callable[[], None] = lambda: None, read_only: bool = False
    ) -> Iterator[DuckDBEngine]:
        self.write_detector.visited()
        yield self.engine

    def client(self, is_owner: bool = False) -> ClientCursor:
        return ClientCursor(self.engine.connection.cursor(), self.write_detector, is_owner)
