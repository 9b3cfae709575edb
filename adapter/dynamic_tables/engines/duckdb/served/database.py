"""A DuckDB database that stays open, for the server's clients and for the rounds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from dynamic_tables.engines.database import Database, OpenDatabase
from dynamic_tables.engines.duckdb.client_cursor import ClientCursor
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.engines.duckdb.served.bound_plans import steady_functions
from dynamic_tables.engines.duckdb.served.sources import ServedSources
from dynamic_tables.engines.engine import Lags
from dynamic_tables.errors import ConfigError


class ServedDatabase(Database):
    write_detector: ServedSources
    engine: DuckDBEngine

    def __init__(self, inner: Database) -> None:
        self._inner, self.label, self.home = inner, inner.label, inner.home
        # An application may write through its own connection at any time.
        self.write_detector = ServedSources(sees_every_write=not isinstance(inner, OpenDatabase))

    @contextmanager
    def held(self, wait: float = 0, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
        with self._inner.open(wait, on_wait) as engine:
            if not isinstance(engine, DuckDBEngine):
                raise ConfigError(f"Only DuckDB can be served, and {self.label} is not. Connect to it directly.")
            sources = self.write_detector
            self.engine = engine.on(write_detector=sources)
            with engine.connection.cursor() as cursor:
                sources.steady_functions = steady_functions(cursor)
            sources.note_triggers(engine.connection)
            yield

    @contextmanager
    def open(
        self, wait: float = 0, on_wait: Callable[[], None] = lambda: None, read_only: bool = False
    ) -> Iterator[DuckDBEngine]:
        self.write_detector.visited()
        yield self.engine

    def beside_runner(self, lags: Callable[[], Lags]) -> AbstractContextManager[None]:
        return self.engine.beside_runner(lags)

    def client(self, is_owner: bool = False) -> ClientCursor:
        return ClientCursor(self.engine.connection.cursor(), self.write_detector, is_owner)
