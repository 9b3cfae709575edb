"""The order in which a table's rows are stored, so that a look-up by key skips most blocks."""

from __future__ import annotations

from dynamic_tables.config import Config, column_named
from dynamic_tables.plan.plan import Plan
from dynamic_tables.refresh.state_ttl import visible_keys


def clustering(config: Config, plan: Plan) -> tuple[str, ...]:
    """Unless it is set: the partition key, then the keys of the query's last GROUP BY or window.

    Other queries keep the order of their largest input, which a sort could only make worse.
    """
    if config.cluster_by is not None:
        return tuple(column_named("cluster_by", name, plan.names) for name in config.cluster_by)
    partition = [column_named("partition_by", config.partition_by, plan.names)] if config.partition_by else []
    keyed = visible_keys(plan) if plan.mode != "full" else None
    return tuple(dict.fromkeys([*partition, *(keyed[1].values() if keyed else ())]))[:3]
