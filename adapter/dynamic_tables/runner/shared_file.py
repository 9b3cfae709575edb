"""A DuckDB file, which one process at a time can hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import duckdb

from dynamic_tables.api import DynamicTables
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.engines.duckdb.stillness import Signature, file_signature
from dynamic_tables.errors import ConfigError, DynamicTableError
from dynamic_tables.names import fold
from dynamic_tables.project.file_lock import LONGEST_PAUSE, is_lock_conflict, wait_for_file
from dynamic_tables.runner.database import Busy, Database

Connect = Callable[[bool], duckdb.DuckDBPyConnection]
"""Takes whether reading is enough."""


class SharedFile(Database):
    turn_seconds = LONGEST_PAUSE + 0.05
    poll_seconds = 2.0

    def __init__(self, connect: Connect, label: str, path: Path | None) -> None:
        self._connect = connect
        self.label, self.home = label, path and path.resolve()
        self._engine: DuckDBEngine | None = None
        self._files: dict[str, str] = {}
        self.witness: dict[str, Signature | None] = {}
        """The signature of each attached file, as we left it."""

    @contextmanager
    def open(
        self, wait: float = 0, on_wait: Callable[[], None] = lambda: None, read_only: bool = False
    ) -> Iterator[DynamicTables]:
        connection = self._connect_when_free(wait, on_wait, read_only)
        try:
            self.outside_writes += not self.is_still()
            self.witness = {}
            self._engine = engine = self._engine or DuckDBEngine(connection, is_only_writer=True)
            engine.reopen(connection)
            self._files = attached_files(connection)
            yield DynamicTables(engine)
            if not read_only:
                engine.settle()
            # Taken while the files are still ours, so that no commit of another process can hide in them.
            self.witness = {path: file_signature(path) for path in self._files.values()}
        finally:
            with suppress(duckdb.Error):
                connection.close()

    def is_still(self) -> bool:
        return bool(self.witness) and all(
            signature and signature == file_signature(path) for path, signature in self.witness.items()
        )

    def watches(self, database: str) -> bool:
        return fold(database) in self._files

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


def attached_files(connection: duckdb.DuckDBPyConnection) -> dict[str, str]:
    """The path of each DuckDB file behind a connection, by the folded name of its database."""
    found = connection.execute(
        "SELECT database_name, path FROM duckdb_databases() WHERE type = 'duckdb' AND path <> ''"
    )
    return {fold(name): path for name, path in found.fetchall() if file_signature(path)}
