"""A DuckDB file, which one process at a time can hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb

from dynamic_tables.engines.database import Busy, Database
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.engines.duckdb.file_lock import LONGEST_PAUSE, is_lock_conflict, wait_for_file
from dynamic_tables.engines.duckdb.write_detector import FileWriteDetector
from dynamic_tables.errors import ConfigError, DynamicTableError

Connect = Callable[[bool], duckdb.DuckDBPyConnection]
"""Takes whether reading is enough."""


class SharedFile(Database):
    turn_seconds = LONGEST_PAUSE + 0.05
    poll_seconds = 2.0
    write_detector: FileWriteDetector

    def __init__(self, connect: Connect, label: str, path: Path | None) -> None:
        self._connect = connect
        self.label, self.home = label, path and path.resolve()
        self._engine: DuckDBEngine | None = None
        self.write_detector = FileWriteDetector(is_only_writer=True)

    @contextmanager
    def open(
        self, wait: float = 0, on_wait: Callable[[], None] = lambda: None, read_only: bool = False
    ) -> Iterator[DuckDBEngine]:
        connection = self._connect_when_free(wait, on_wait, read_only)
        try:
            self._engine = engine = self._engine or DuckDBEngine(connection)
            engine.reopen(connection, self.write_detector)
            self.write_detector.opened(engine.attached_files())
            yield engine
            if not read_only:
                engine.settle()
            self.write_detector.closing()
        finally:
            with suppress(duckdb.Error):
                connection.close()

    def _connect_when_free(
        self, wait: float, on_wait: Callable[[], None], read_only: bool
    ) -> duckdb.DuckDBPyConnection:
        try:
            return wait_for_file(partial(self._connect, read_only), wait, on_wait)
        except DynamicTableError as error:
            if error.__context__ and is_lock_conflict(error.__context__):
                raise Busy(str(error)) from None
            raise
        except duckdb.Error as error:
            raise ConfigError(f"Cannot open {self.label}: {error}") from None


@dataclass(frozen=True)
class FileLocation:
    path: Path

    def database(self) -> SharedFile:
        self._require_file()
        return SharedFile(self._connect, self.path.name, self.path)

    def _connect(self, read_only: bool) -> duckdb.DuckDBPyConnection:
        self._require_file()
        return duckdb.connect(self.path, read_only=read_only)

    def _require_file(self) -> None:
        # DuckDB would create it.
        if not self.path.is_file():
            raise ConfigError(f"There is no database file at {self.path}. Check the path.")
