"""Holds a database open, and lets in PostgreSQL clients, dbt and the commands."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dynamic_tables.address import Address
from dynamic_tables.engines.database import Database
from dynamic_tables.engines.duckdb.served.database import ServedDatabase
from dynamic_tables.engines.engine import Engine
from dynamic_tables.remote.listener import OwnerListener
from dynamic_tables.reports.status import TableStatus
from dynamic_tables.server.immediate.tables import ImmediateTables
from dynamic_tables.server.limits import Limits
from dynamic_tables.server.logins import Logins
from dynamic_tables.server.query_rewrite.rewriter import Rewriter
from dynamic_tables.server.served import Served
from dynamic_tables.server.server import Server
from dynamic_tables.server.tls import tls_context
from dynamic_tables.takeover import take_over

_DRAIN_SECONDS = 10.0


@dataclass(frozen=True)
class ServeOptions:
    address: Address
    tables_of: Callable[[Engine], Any]
    """Makes the Python API, which dbt and the commands call."""
    tls_cert: str | Path | None = None
    tls_key: str | Path | None = None
    insecure: bool = False
    limits: Limits = field(default_factory=Limits)
    wait: float = 0
    """For a file that another process holds."""
    on_wait: Callable[[], None] = lambda: None


class Serving:
    def __init__(self, database: Database, options: ServeOptions) -> None:
        self._options = options
        self._tls = tls_context(options.address, options.tls_cert, options.tls_key, options.insecure)
        self.database = ServedDatabase(database)
        self.logins = Logins.beside(database.home) if database.home else Logins(None)
        self.server: Server | None = None
        self.name = ""
        """What clients give as `dbname`."""

    @contextmanager
    def holding(self) -> Iterator[None]:
        with self.database.held(self._options.wait, self._options.on_wait):
            self.name = self.database.engine.default_database
            take_over(self.database)
            yield

    @contextmanager
    def accepting(self, published: Callable[[], Iterable[TableStatus]] = tuple) -> Iterator[Server]:
        """`published` gives the runner's statuses. At the end, what the clients have begun gets some time to finish."""
        options, database = self._options, self.database
        with ExitStack() as stack:
            immediate = stack.enter_context(closing(ImmediateTables(database)))
            served = Served(database, immediate, Rewriter(database, published))
            self.server = Server(
                database.client, self.name, self.logins, options.address, self._tls, options.limits, served
            )
            if database.home:
                stack.enter_context(OwnerListener(served, options.tables_of).listening(database.home, _DRAIN_SECONDS))
            self.server.start()
            stack.callback(self.server.stop, _DRAIN_SECONDS)
            yield self.server
