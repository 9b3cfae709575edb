"""What the runner may refresh at one moment, and what each refresh brings with it."""

from __future__ import annotations

from collections.abc import Collection

from dynamic_tables.catalog.graph import Graph
from dynamic_tables.names import TableName
from dynamic_tables.scheduler.retries import retry_time

Tables = frozenset[TableName]


class Eligibility:
    def __init__(self, graph: Graph, now: float, only: Collection[TableName] | None = None) -> None:
        self.graph = graph
        self.allowed_lags = graph.allowed_lags()
        self.held: set[TableName] = set()
        """Their dependents wait."""
        self.unscheduled: set[TableName] = set()
        """Their dependents read them as they are."""
        self.changes_at = float("inf")
        """When the next pause ends, or the next `refresh_start` comes."""
        self._lineage: dict[TableName, Tables] = {}
        for name in graph.records:
            self._admit(name, now)
        free = [name for name in self._lineage if only is None or name in only]
        self._followers = {name for name in free if graph.is_upstream(name)}
        self._brought: dict[TableName, Tables] = {}
        self.reach = {
            name: self._with_followers(self._lineage[name])
            for name in free
            if graph.own_lag(name) or graph.is_upstream(name) or graph.records[name].definition.cron
        }
        """For each table that can be due, all that its round refreshes."""

    def _admit(self, name: TableName, now: float) -> None:
        record = self.graph.records[name]
        config, progress = record.definition.config, record.progress
        start = config.refresh_start.timestamp() if config.refresh_start else 0.0
        retry = retry_time(progress, self.allowed_lags[name])
        self.changes_at = min([self.changes_at, *(moment for moment in (start, retry) if moment > now)])
        parents = [parent for parent in self.graph.parents[name] if parent not in self.unscheduled]
        if progress.suspended:
            self.held.add(name)
        elif not config.auto_refresh_enable or start > now:
            (self.unscheduled if progress.filled else self.held).add(name)
        elif retry > now:
            self.held.add(name)
        elif all(parent in self._lineage for parent in parents):
            self._lineage[name] = frozenset([name]).union(*(self._lineage[parent] for parent in parents))

    def _with_followers(self, members: Tables) -> Tables:
        """An `upstream` table joins its parent's round, and brings its other parents."""
        if not self._followers:
            return members
        for name in members:
            if name not in self._brought:
                self._brought[name] = self._brought_by(name)
        # Many followers of one table then share one set.
        parts = sorted({self._brought[name] for name in members}, key=len, reverse=True)
        return parts[0] if all(part <= parts[0] for part in parts[1:]) else members.union(*parts)

    def _brought_by(self, start: TableName) -> Tables:
        found, waiting = {start}, [start]
        for name in waiting:
            for follower in self._followers.intersection(self.graph.children[name]):
                joining = self._lineage[follower] - found
                found |= joining
                waiting += joining
        return frozenset(found)
