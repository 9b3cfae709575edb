"""A runner on a thread, with its lock, its dashboard and its server."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from dynamic_tables.address import Address
from dynamic_tables.engines.database import Database, Location
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.results import RefreshResult
from dynamic_tables.runner.catalog_cache import Select
from dynamic_tables.runner.loop import Runner
from dynamic_tables.runner.timelines import Timelines
from dynamic_tables.serving import ServeOptions, Serving

# How long a round gets to finish, before it is rolled back.
_GRACE_SECONDS = 2.0


class Service:
    def __init__(
        self,
        database: Database,
        location: Location | None = None,
        select: Select | None = None,
        listen: Address | None = None,
        on_refresh: Callable[[RefreshResult], None] | None = None,
        serve: ServeOptions | None = None,
    ) -> None:
        self.serving = Serving(database, serve) if serve else None
        if self.serving:
            database, location = self.serving.database, None
        self.password: str | None = None
        """That of `admin`, if this start has just drawn it."""
        self._database, self._listen = database, listen
        self._timelines = Timelines() if listen else None
        self._runner = Runner(database, location, select, self._timelines, on_refresh)
        self._thread = threading.Thread(target=self._runner.run, name="dynamic-tables-runner", daemon=True)
        self._resources, self._clients = ExitStack(), ExitStack()
        self.publisher = self._runner.publisher

    @property
    def url(self) -> str | None:
        """Of the dashboard, once it has started."""
        return self.publisher.status.url

    @property
    def address(self) -> Address | None:
        """Of the server, once it has started."""
        return self.serving.server.address if self.serving and self.serving.server else None

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> Self:
        if self._thread.ident is not None:
            raise DynamicTableError("This runner has been started before. Make a new one with `tables.runner()`.")
        with ExitStack() as resources, ExitStack() as clients:
            self._claim(resources)
            server = None
            if self.serving:
                resources.enter_context(self.serving.holding())
                server = clients.enter_context(self.serving.accepting(lambda: self.publisher.status.tables))
            resources.enter_context(self._database.beside_runner(self._runner.lags))
            if self._listen and self._timelines:
                from dynamic_tables.web.server import Site, serving

                site = Site(self.publisher, self._timelines, server)
                self.publisher.post(url=resources.enter_context(serving(self._listen, site)))
            # Last, since a password that is drawn must also be shown.
            self.password = self.serving.logins.ensure_admin() if self.serving else None
            self._thread.start()
            self._resources, self._clients = resources.pop_all(), clients.pop_all()
        return self

    def ask_to_stop(self) -> None:
        self._runner.stopping.set()

    def stop(self) -> None:
        """Returns once the database is free."""
        with self._resources:
            self.ask_to_stop()
            # The clients go first, since a round may be waiting for a transaction of dbt's.
            self._clients.close()
            if self.is_running:
                self._thread.join(_GRACE_SECONDS)
            # An interrupt that falls between two statements is lost.
            while self.is_running:
                self._runner.rounds.cancel()
                self._thread.join(0.1)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _claim(self, resources: ExitStack) -> None:
        self.publisher.claim()
        resources.callback(self.publisher.release)
