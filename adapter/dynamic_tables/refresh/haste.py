"""Finds the tables to rebuild, because a round has too many small merges to hold its lag.

A merge takes several statements however small its table is, and a rebuild takes one.
"""

from __future__ import annotations

import time
from collections.abc import Collection

from dynamic_tables.catalog.catalog import inputs_of, parents_first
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


def reasons_to_hurry(records: Collection[Record], asked: Collection[Record]) -> dict[TableName, str]:
    lags = [lag for record in asked if isinstance(lag := record.definition.config.target_lag, Duration)]
    if not lags:
        return {}
    lag = min(lags, key=lambda lag: lag.seconds)
    affordable = max(_SHARE_OF_LAG * lag.seconds, _ALWAYS_AFFORDABLE_SECONDS)
    if sum(_recent_merges(records, lag)) <= affordable:
        return {}
    children_first = parents_first(records)[::-1]
    light = _light(children_first)
    merges = _recent_merges([r for r in _with_ancestors(children_first, asked) if r.name in light], lag)
    if sum(merges) <= affordable:
        return {}
    reason = (
        f"a rebuild is cheaper: merging {len(merges)} small tables would take {sum(merges):.1f} s a round, "
        f"too long for a target_lag of {lag}"
    )
    return dict.fromkeys(light, reason)


def _recent_merges(records: Collection[Record], lag: Duration) -> list[float]:
    """How long each of those that change often takes to merge."""
    since, costs = time.time() - _LAGS_UNTIL_IDLE * lag.seconds, (CostModel(r.progress.costs) for r in records)
    return [min(cost.usual_merge_seconds, _MOST_SECONDS_EACH) for cost in costs if cost.worked_at > since]


def _light(children_first: list[Record]) -> set[TableName]:
    """The tables that rebuild quickly, as do all below them: a hurried rebuild hands on no diff."""
    light = {record.name for record in children_first if _may_rebuild(record)}
    for record in children_first:
        if record.name not in light:
            light.difference_update(inputs_of(record))
    return light


def _may_rebuild(record: Record) -> bool:
    config = record.definition.config
    keeps_rows = config.freezes_rows or config.cold_after or config.state_ttl
    # As written, a query would read its files as they are now, and not as the round's snapshot has them.
    reads_tables = record.plan is not None and all(source.table for source in record.plan.sources)
    is_free = config.refresh_mode != "incremental" and reads_tables and not keeps_rows
    return is_free and CostModel(record.progress.costs).is_light


def _with_ancestors(children_first: list[Record], asked: Collection[Record]) -> list[Record]:
    wanted = {record.name for record in asked}
    for record in children_first:
        if record.name in wanted:
            wanted.update(inputs_of(record))
    return [record for record in children_first if record.name in wanted]
