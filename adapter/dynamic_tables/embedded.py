"""The runner inside an application that keeps its database open."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from dynamic_tables.address import parse_address
from dynamic_tables.engines.database import OpenDatabase
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import ConfigError, DynamicTableError
from dynamic_tables.names import fold
from dynamic_tables.results import RefreshResult
from dynamic_tables.service import Service

# A database in memory has no place for a lock file.
_WITH_RUNNER: set[int] = set()


class EmbeddedRunner(Service):
    """`listen` is the dashboard's HOST:PORT. `on_refresh` gets each result, on the runner's thread."""

    def __init__(
        self,
        engine: Engine,
        listen: str | int | None = None,
        on_refresh: Callable[[RefreshResult], None] | None = None,
    ) -> None:
        try:
            address = None if listen is None else parse_address(str(listen))
        except ValueError as error:
            raise ConfigError(f"listen {listen!r} {error}.") from None
        name = engine.qualify(("any",)).database
        self._owner: object = engine
        path = None
        if isinstance(engine, DuckDBEngine):
            self._owner = engine.connection
            file = engine.attached_files().get(fold(name))
            path = Path(file).resolve() if file else None
        database = OpenDatabase(engine, path.name if path else name, path)
        super().__init__(database, listen=address, on_refresh=on_refresh)

    def _claim(self, resources: ExitStack) -> None:
        if id(self._owner) in _WITH_RUNNER:
            raise DynamicTableError(
                f"{self.publisher.label} already has a runner, in this process. Stop that one first."
            )
        _WITH_RUNNER.add(id(self._owner))
        resources.callback(_WITH_RUNNER.discard, id(self._owner))
        super()._claim(resources)
