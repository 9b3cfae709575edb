"""Gives a turn to the tables that side rounds hold up. A slow table that is always due would keep them out for good."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from dynamic_tables.catalog.graph import Graph, reachable
from dynamic_tables.names import TableName
from dynamic_tables.scheduler.eligibility import Eligibility, Tables


class Waiting:
    def __init__(self) -> None:
        self.tables: set[TableName] = set()
        """They are due, and their last round left them out."""

    def note(self, members: Tables, left_out: Iterable[TableName]) -> None:
        self.tables = self.tables.difference(members).union(left_out)

    def side_rounds(self, put_off: Collection[TableName], busy: Tables, eligibility: Eligibility) -> list[Tables]:
        """Those to start now. `busy` are the tables of those that are running.

        A waiting table joins the side round of its ancestors. While some of them are busy, the others do not start.
        """
        if not put_off:
            return []
        graph, names = eligibility.graph, dict.fromkeys(put_off)
        below = reachable(names.keys() & graph.records.keys(), graph.children)
        deferred: set[TableName] = set()
        for name in below.intersection(self.tables, eligibility.reach).difference(put_off, busy):
            lineage = reachable([name], graph.parents, avoiding=eligibility.unscheduled)
            if lineage.isdisjoint(busy):
                names |= dict.fromkeys(lineage & below if lineage.intersection(put_off) else ())
            else:
                deferred |= lineage
        return [group for group in _related_groups(graph, names) if group.isdisjoint(deferred)]


def _related_groups(graph: Graph, names: Collection[TableName]) -> Iterator[Tables]:
    """Splits the tables, so that none reads a table of another group."""
    left = set(names) & graph.records.keys()
    neighbours = {name: left.intersection([*graph.parents[name], *graph.children[name]]) for name in left}
    for name in names:
        if name in left:
            group = reachable([name], neighbours)
            left -= group
            yield frozenset(group)
