"""Each table's recent past and its plan, kept in memory so that the dashboard never opens the database."""

from __future__ import annotations

import threading
import time
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from dynamic_tables.catalog.graph import Graph
from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName
from dynamic_tables.reports.explain import explain
from dynamic_tables.reports.history import history
from dynamic_tables.reports.remedies import with_advice
from dynamic_tables.reports.status import TableStatus
from dynamic_tables.results import Explanation, RefreshResult

_REFRESHES_KEPT = 60
_ADVANCES_KEPT = 120
_EXPLAINING_SECONDS = 0.1


@dataclass
class Timeline:
    refreshes: deque[RefreshResult] = field(default_factory=lambda: deque(maxlen=_REFRESHES_KEPT))
    advances: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=_ADVANCES_KEPT))
    """When the table's data time moved, and to what. The lag at any moment follows from these."""
    totals: Counter[str] = field(default_factory=Counter)
    """Since the runner started: refreshes by action, rows, and time spent."""
    explanation: Explanation | str = "The runner has not read this table's plan yet."
    explained_from: object = None
    last_seen: tuple[float | None, float | None] | None = None

    @property
    def advised(self) -> Explanation | str:
        """The explanation, with advice that follows the refreshes since it was read."""
        plan = self.explanation
        return plan if isinstance(plan, str) else with_advice(plan, reversed(self.refreshes))


class Timelines:
    def __init__(self) -> None:
        self._timelines: dict[TableName, Timeline] = {}
        self._lock = threading.Lock()
        self.is_behind = False
        """Whether there are plans left to read."""
        self.viewed: TableName | None = None
        """The table that the dashboard asked for last. Its plan is read first."""

    def of(self, name: TableName) -> Timeline:
        """A copy."""
        with self._lock:
            timeline = self._timelines.get(name) or Timeline()
            return replace(
                timeline,
                refreshes=timeline.refreshes.copy(),
                advances=timeline.advances.copy(),
                totals=+timeline.totals,
            )

    def add(self, results: Mapping[TableName, RefreshResult], graph: Graph) -> None:
        with self._lock:
            for name, result in results.items():
                timeline = self._timelines.setdefault(name, Timeline())
                rows = {"inserted": result.rows_inserted, "deleted": result.rows_deleted}
                timeline.totals.update({result.action: 1, "microseconds": round(result.seconds * 1e6), **rows})
                if result.action != "no_change":
                    timeline.refreshes.append(result)
                timeline.last_seen = _mark(graph, name)

    def sample(self, tables: Iterable[TableStatus], now: float) -> None:
        with self._lock:
            for table in tables:
                advances = self._timelines.setdefault(table.name, Timeline()).advances
                if table.data_time and (not advances or advances[-1][1] != table.data_time):
                    advances.append((now, table.data_time))

    def read_plans(self, engine: Engine, graph: Graph) -> None:
        """A few at a time, so that no refresh waits long for them."""
        with self._lock:
            self._timelines = timelines = {name: self._timelines.get(name) or Timeline() for name in graph.records}
        grounds = {name: _grounds(graph, name) for name in graph.records}
        stale = [name for name in graph.records if timelines[name].explained_from != grounds[name]]
        stale.sort(key=lambda name: name == self.viewed)
        deadline = time.monotonic() + _EXPLAINING_SECONDS
        while stale and time.monotonic() < deadline:
            name = stale.pop()
            try:
                timelines[name].explanation = explain(engine, name)
            except DynamicTableError as error:
                timelines[name].explanation = str(error)
            timelines[name].explained_from = grounds[name]
        self.is_behind = bool(stale)

    def read_history(self, engine: Engine, graph: Graph) -> None:
        """Of the tables that somebody else has refreshed."""
        names = [
            n for n in graph.records if n not in self._timelines or self._timelines[n].last_seen != _mark(graph, n)
        ]
        if not names:
            return
        found: dict[tuple[str, str], list[RefreshResult]] = {}
        for result in reversed(history(engine, names, _REFRESHES_KEPT * len(names), of_each=_REFRESHES_KEPT)):
            found.setdefault((result.database, result.table), []).append(result)
        with self._lock:
            for name in names:
                timeline = self._timelines.setdefault(name, Timeline())
                timeline.refreshes = deque(found.get((name.database, str(name)), timeline.refreshes), _REFRESHES_KEPT)
                timeline.last_seen = _mark(graph, name)


def _grounds(graph: Graph, name: TableName) -> object:
    """What an explanation follows from. A deploy of another table can change how a shared source is captured."""
    record = graph.records[name]
    sources = record.plan.sources if record.plan else ()
    tracked = (graph.sources.get((name.database, source.identifier(name.database))) for source in sources)
    captures = [tracking and (tracking.method, tracking.config) for tracking in tracked]
    return record.entry.revision, captures, [each in graph.records for each in record.inputs]


def _mark(graph: Graph, name: TableName) -> tuple[float | None, float | None]:
    record = graph.records[name]
    return record.data_time, record.progress.failed_at
