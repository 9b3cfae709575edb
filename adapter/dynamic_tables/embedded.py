"""The runner inside an application that keeps its database open."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from dynamic_tables.address import Address, parse_address
from dynamic_tables.engines.database import OpenDatabase
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import ConfigError, DynamicTableError
from dynamic_tables.names import fold
from dynamic_tables.results import RefreshResult
from dynamic_tables.server.limits import Limits
from dynamic_tables.service import Service
from dynamic_tables.serving import ServeOptions

# A database in memory has no place for a lock file.
_WITH_RUNNER: set[int] = set()


class EmbeddedRunner(Service):
    """`listen` is the dashboard's HOST:PORT, and `serve` the server's. `on_refresh` runs on the runner's thread."""

    def __init__(
        self,
        engine: Engine,
        tables_of: Callable[[Engine], object],
        listen: str | int | None = None,
        on_refresh: Callable[[RefreshResult], None] | None = None,
        serve: str | int | None = None,
        tls_cert: str | Path | None = None,
        tls_key: str | Path | None = None,
        insecure: bool = False,
        limits: Limits = Limits(),  # noqa: B008
    ) -> None:
        address, served_at = _address("listen", listen), _address("serve", serve)
        options = served_at and ServeOptions(served_at, tables_of, tls_cert, tls_key, insecure, limits)
        name = engine.default_database
        self._owner: object = engine
        path = None
        if isinstance(engine, DuckDBEngine):
            self._owner = engine.connection
            file = engine.attached_files().get(fold(name))
            path = Path(file).resolve() if file else None
            engine = engine.on()  # Stopping the runner must not cancel the application's own refresh.
        database = OpenDatabase(engine, path.name if path else name, path)
        super().__init__(database, listen=address, on_refresh=on_refresh, serve=options)

    def _claim(self, resources: ExitStack) -> None:
        if id(self._owner) in _WITH_RUNNER:
            raise DynamicTableError(
                f"{self.publisher.label} already has a runner, in this process. Stop that one first."
            )
        _WITH_RUNNER.add(id(self._owner))
        resources.callback(_WITH_RUNNER.discard, id(self._owner))
        super()._claim(resources)


def _address(option: str, given: str | int | None) -> Address | None:
    try:
        return None if given is None else parse_address(str(given))
    except ValueError as error:
        raise ConfigError(f"{option} {given!r} {error}.") from None
