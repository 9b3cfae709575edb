"""The runner's picture of the catalog, which has to do while the database is closed."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from dynamic_tables.catalog.graph import Graph
from dynamic_tables.engines.database import Database
from dynamic_tables.engines.engine import Engine, Lags
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName
from dynamic_tables.refresh.access import read_graph
from dynamic_tables.refresh.slow_tables import lags_of
from dynamic_tables.reports.status import TableStatus, table_statuses
from dynamic_tables.scheduler.eligibility import Eligibility

Select = Callable[[Sequence[TableStatus]], Collection[TableName]]
_SIZES_EVERY_SECONDS = 15.0


class CatalogCache:
    def __init__(self, database: Database, select: Select | None) -> None:
        self._database, self._select = database, select
        self.graph = Graph()
        self.statuses: list[TableStatus] = []
        self.selected: Collection[TableName] | None = () if select else None
        self._eligibility = Eligibility(self.graph, 0.0)
        self._writes_seen: int | None = None
        self._measured_at = 0.0
        self.lags: Lags = {}

    @property
    def is_current(self) -> bool:
        """As far as is known: a write by another process shows only when the database is opened."""
        if self.graph.held_wal and time.time() - self._measured_at > _SIZES_EVERY_SECONDS:
            return False  # A slot holds ever more WAL just when no table is refreshed.
        return self._writes_seen == self._database.write_detector.outside_writes

    def invalidate(self) -> None:
        self._writes_seen = None

    def read(self, engine: Engine) -> None:
        graph = read_graph(engine)
        graph.state_bytes, graph.held_wal = self.graph.state_bytes, self.graph.held_wal
        if graph.records.keys() - graph.state_bytes.keys() or time.time() - self._measured_at > _SIZES_EVERY_SECONDS:
            graph, self._measured_at = read_graph(engine, with_sizes=True), time.time()
        self.graph, self.statuses = graph, table_statuses(graph)
        self.lags = lags_of(graph.records.values())
        self._writes_seen = self._database.write_detector.outside_writes
        if self._select:
            with suppress(ConfigError):  # A selected table may have been dropped since.
                self.selected = set(self._select(self.statuses))

    def eligibility(self, now: float) -> Eligibility:
        if self._eligibility.graph is not self.graph or now >= self._eligibility.changes_at:
            self._eligibility = Eligibility(self.graph, now, self.selected)
        return self._eligibility
