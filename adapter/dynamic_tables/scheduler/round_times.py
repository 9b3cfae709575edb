"""How long rounds are expected to take."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from dynamic_tables.catalog.graph import Graph
from dynamic_tables.names import TableName
from dynamic_tables.results import RefreshResult


class RoundTimes:
    def __init__(self) -> None:
        self.overhead = 0.1
        """Of a round: opening, the catalog and the commit."""
        self._working: dict[TableName, float] = {}
        self._looking: dict[TableName, float] = {}
        self._start_up: dict[TableName, float] = {}

    def expected(self, graph: Graph) -> dict[TableName, float]:
        """A table that has had no changes lately may have some next time, so quiet rounds lower nothing."""
        return {
            name: max(self._working.get(name, record.progress.seconds), self._looking.get(name, 0.0))
            + self._start_up.get(name, 0.0)
            for name, record in graph.records.items()
        }

    def learn(self, results: Iterable[tuple[TableName, RefreshResult]]) -> None:
        for name, result in results:
            known = self._looking if result.action == "no_change" else self._working
            known[name] = _fading_peak(known.get(name, 0.0), result.seconds)

    def learn_start_up(self, isolated: Collection[TableName], seconds: float) -> None:
        """Of a process, shared out among the tables that asked for it."""
        for name in isolated:
            self._start_up[name] = _fading_peak(self._start_up.get(name, 0.0), seconds / len(isolated))

    def learn_overhead(self, seconds: float) -> None:
        self.overhead = _fading_peak(self.overhead, seconds)


def _fading_peak(earlier: float, latest: float) -> float:
    """Starting early costs little and starting late misses the lag, so it rises at once and falls slowly."""
    return max(latest, 0.7 * earlier + 0.3 * latest)
