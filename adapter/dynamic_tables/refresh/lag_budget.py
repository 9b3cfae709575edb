"""Finds the tables to rebuild, because a round has too many small merges to hold its lag.

A merge takes several statements however small its table is, and a rebuild takes one.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable

from dynamic_tables.catalog.graph import Graph, reachable
from dynamic_tables.catalog.records import Record
from dynamic_tables.durations import Duration
from dynamic_tables.names import TableName
from dynamic_tables.refresh.cost import CostModel

# A table is stalest after two rounds, and a round also captures and commits.
_SHARE_OF_LAG = 1 / 3
_ALWAYS_AFFORDABLE_SECONDS = 1.5
# No table counts for more, so that a small project on a busy machine keeps merging.
_MOST_SECONDS_EACH = 0.05
_LAGS_UNTIL_IDLE = 10


def shortest_lag(records: Iterable[Record]) -> Duration | None:
    lags = (lag for record in records if isinstance(lag := record.definition.config.target_lag, Duration))
    return min(lags, key=lambda lag: lag.seconds, default=None)


def over_budget(records: Collection[Record], asked: Collection[Record], lag: Duration | None) -> dict[TableName, str]:
    """Each table that should answer any change with its quickest rebuild, and why."""
    if not (lag := lag or shortest_lag(asked)):
        return {}
    affordable = max(_SHARE_OF_LAG * lag.seconds, _ALWAYS_AFFORDABLE_SECONDS)
    if sum(_recent_merges(records, lag)) <= affordable:
        return {}
    graph = Graph(records)
    # Such a rebuild hands on no diff, so a table that must merge keeps its ancestors merging too.
    merging = reachable((record.name for record in records if not _may_rebuild(record)), graph.parents)
    light = reachable((record.name for record in asked), graph.parents) - merging
    merges = _recent_merges([graph.records[name] for name in light], lag)
    if sum(merges) <= affordable:
        return {}
    reason = (
        f"a rebuild is cheaper: merging {len(merges)} small tables would take {sum(merges):.1f} s a round, "
        f"too long for a target_lag of {lag}"
    )
    return dict.fromkeys(light, reason)


def _recent_merges(records: Iterable[Record], lag: Duration) -> list[float]:
    """How long each of those that change often takes to merge."""
    since = time.time() - _LAGS_UNTIL_IDLE * lag.seconds
    busy = (costs for record in records if (costs := record.progress_to_read.costs).worked_at > since)
    return [min(CostModel(costs).usual_merge_seconds, _MOST_SECONDS_EACH) for costs in busy]


def _may_rebuild(record: Record) -> bool:
    config = record.definition.config
    keeps_rows = config.freezes_rows or config.cold_after or config.state_ttl
    # As written, a query would read its files as they are now, and not as the round's snapshot has them.
    reads_tables = record.plan is not None and all(source.table for source in record.plan.sources)
    is_free = config.refresh_mode != "incremental" and reads_tables and not keeps_rows
    return is_free and CostModel(record.progress.costs).is_light
