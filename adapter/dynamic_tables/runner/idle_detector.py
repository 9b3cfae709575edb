"""Knows which tables cannot have changed, so that an idle runner need not open the database."""

from __future__ import annotations

from collections.abc import Mapping

from dynamic_tables.catalog.graph import Graph
from dynamic_tables.engines.database import Database
from dynamic_tables.engines.engine import Engine
from dynamic_tables.names import TableName
from dynamic_tables.results import RefreshResult
from dynamic_tables.scheduler.eligibility import Eligibility

# A real round now and then keeps the SQL views close to the truth, and does the storage chores.
HEARTBEAT_SECONDS = 120.0


class IdleDetector:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._refreshed: dict[TableName, tuple[int, float]] = {}
        """The database's count of outside writes, and the time, at each table's last refresh."""
        self._watched: set[TableName] = set()
        self.times: dict[TableName, float] = {}
        """Data times that are later than the catalog's."""

    def watch(self, engine: Engine, graph: Graph) -> None:
        self._watched = {name for name in graph.records if self._follows_files(engine, graph, name)}

    def refreshed(self, graph: Graph, results: Mapping[TableName, RefreshResult], now: float, writes: int) -> None:
        """`writes` is the count of outside writes from before the round's snapshot."""
        for name, result in results.items():
            for child in graph.children[name] if result.action != "no_change" else ():
                self._refreshed.pop(child, None)
        self._refreshed.update(dict.fromkeys(results, (writes, now)))

    def confirm(self, eligibility: Eligibility, now: float) -> list[TableName]:
        """The tables that a round started at `now` would leave as they are. Their data times move on."""
        if not self._database.write_detector.is_unwritten():
            return []
        graph, writes = eligibility.graph, self._database.write_detector.outside_writes
        idle = {name for name, (seen, at) in self._refreshed.items() if seen == writes and now - at < HEARTBEAT_SECONDS}
        idle &= self._watched
        confirmed = graph.in_order(
            frozenset().union(*(members for members in eligibility.reach.values() if members <= idle))
        )
        for name in confirmed:
            parents = (self.times.get(parent) or graph.records[parent].data_time for parent in graph.parents[name])
            self.times[name] = min([now, *filter(None, parents)])
        return confirmed

    def _follows_files(self, engine: Engine, graph: Graph, name: TableName) -> bool:
        """Whether only a write to a file that we watch can change its inputs."""
        plan = graph.records[name].plan
        if not plan or plan.clock or plan.untracked:
            return False
        for source in plan.sources:
            tracking = graph.sources.get((name.database, source.identifier(name.database)))
            if not source.table or not self._database.write_detector.watches(source.table.database):
                return False
            if source.table in graph.records:
                continue
            if not (tracking and engine.follows_database(tracking)):
                return False
        return True
