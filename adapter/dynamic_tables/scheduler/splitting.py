"""Splits a round that is too long for its lag.

In rounds that follow each other without a pause, a table is stalest after one period and its own round. Parts that
commit by turns lengthen the period a little, and shorten that round to a part.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from dynamic_tables.catalog.graph import Graph
from dynamic_tables.names import TableName
from dynamic_tables.scheduler.eligibility import Eligibility, Tables

_SAFE_SHARE_OF_LAG = 0.8
_LEAST_GAIN = 0.1


def split(
    members: Tables,
    lag: float,
    eligibility: Eligibility,
    expected: Mapping[TableName, float],
    overhead: float,
    checked: Mapping[TableName, float],
) -> list[Tables]:
    """The stalest part first. Each has its tables' ancestors, so parts may overlap."""
    # Each part captures its sources again, which counts toward the time of one table.
    overhead += max(expected[name] for name in members)

    def seconds(names: Tables | set[TableName]) -> float:
        return sum(expected[name] for name in names)

    total = seconds(members)
    peak = 2 * (total + overhead)
    if peak <= _SAFE_SHARE_OF_LAG * lag or total <= overhead:
        return [members]
    count, graph = round(math.sqrt(total / overhead)), eligibility.graph
    due = {name for name in members if name in eligibility.reach}
    last = [
        name for name in _neighbours_together(graph, members) if name in due and due.isdisjoint(graph.children[name])
    ]
    parts: list[set[TableName]] = [set()]
    covered: set[TableName] = set()
    done = 0.0
    for name in sorted(last, key=checked.__getitem__):
        if name in covered:
            continue
        if parts[-1] and done >= total * len(parts) / count:
            parts.append(set())
        parts[-1] |= eligibility.reach[name]
        done += seconds(eligibility.reach[name] - covered)
        covered |= eligibility.reach[name]
    times = [seconds(part) + overhead for part in parts]
    pays = covered == members and sum(times) + max(times) < (1 - _LEAST_GAIN) * peak
    return list(map(frozenset, parts)) if pays else [members]


def _neighbours_together(graph: Graph, members: Tables) -> list[TableName]:
    """Depth first along the edges, in either direction, so that few ancestors fall into two parts."""
    seen: dict[TableName, None] = {}
    waiting = graph.in_order(members)[::-1]
    while waiting:
        if (name := waiting.pop()) in members and name not in seen:
            seen[name] = None
            waiting += [*graph.parents[name], *graph.children[name]]
    return list(seen)
