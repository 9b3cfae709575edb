"""The runner inside an application that keeps its database open."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from dynamic_tables.api import DynamicTables
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.errors import ConfigError, DynamicTableError
from dynamic_tables.names import fold
from dynamic_tables.results import RefreshResult
from dynamic_tables.runner.database import OpenDatabase
from dynamic_tables.runner.service import Service
from dynamic_tables.runner.shared_file import attached_files
from dynamic_tables.web.address import parse_address

# A database in memory has no place for a lock file.
_WITH_RUNNER: set[int] = set()


class EmbeddedRunner(Service):
    """`listen` is the dashboard's HOST:PORT. `on_refresh` gets each result, on the runner's thread."""

    def __init__(
        self,
        tables: DynamicTables,
        listen: str | int | None = None,
        on_refresh: Callable[[RefreshResult], None] | None = None,
    ) -> None:
        try:
            address = None if listen is None else parse_address(str(listen))
        except ValueError as error:
            raise ConfigError(f"listen {listen!r} {error}.") from None
        engine, name = tables.engine, tables.qualify("any").database
        self._owner: object = engine
        path = None
        if isinstance(engine, DuckDBEngine):
            self._owner = engine.connection
            with engine.connection.cursor() as cursor:
                file = attached_files(cursor).get(fold(name))
            path = Path(file).resolve() if file else None
        database = OpenDatabase(tables, path.name if path else name, path)
        super().__init__(database, listen=address, on_refresh=on_refresh)

    def _claim(self, resources: ExitStack) -> None:
        if id(self._owner) in _WITH_RUNNER:
            raise DynamicTableError(f"{self.board.label} already has a runner, in this process. Stop that one first.")
        _WITH_RUNNER.add(id(self._owner))
        resources.callback(_WITH_RUNNER.discard, id(self._owner))
        super()._claim(resources)
