"""The runner's picture of the catalog, which has to do while the database is closed."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from dynamic_tables.api import DynamicTables
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName
from dynamic_tables.runner.database import Database
from dynamic_tables.runner.graph import Graph
from dynamic_tables.runner.scope import Scope
from dynamic_tables.runner.standing import Standing, standings

Select = Callable[[Sequence[Standing]], Collection[TableName]]
_SIZES_EVERY_SECONDS = 15.0


class Lookout:
    def __init__(self, database: Database, select: Select | None) -> None:
        self._database, self._select = database, select
        self.graph = Graph()
        self.standings: list[Standing] = []
        self._selected: Collection[TableName] | None = () if select else None
        self._scope = Scope(self.graph, 0.0)
        self._writes_seen: int | None = None
        self._measured_at = 0.0

    @property
    def is_current(self) -> bool:
        """As far as is known: a write by another process shows only when the database is opened."""
        return self._writes_seen == self._database.outside_writes

    def doubt(self) -> None:
        self._writes_seen = None

    def read(self, tables: DynamicTables) -> None:
        graph = Graph.read(tables, self.graph.state_bytes)
        if graph.records.keys() - graph.state_bytes.keys() or time.time() - self._measured_at > _SIZES_EVERY_SECONDS:
            graph, self._measured_at = Graph.read(tables), time.time()
        self.graph, self.standings = graph, standings(graph)
        self._writes_seen = self._database.outside_writes
        if self._select:
            with suppress(ConfigError):  # A selected table may have been dropped since.
                self._selected = set(self._select(self.standings))

    def scope(self, now: float) -> Scope:
        if self._scope.graph is not self.graph or now >= self._scope.changes_at:
            self._scope = Scope(self.graph, now, self._selected)
        return self._scope
