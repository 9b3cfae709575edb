"""Rough sizes of what each operator reads, by which a join decides how much care its inputs' changes need."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from dynamic_tables.plan import operators as op
from dynamic_tables.plan.operators import Operator, Source
from dynamic_tables.plan.plan import Plan
from dynamic_tables.rules.changes import SourceDelta


@dataclass(frozen=True)
class Extent:
    """Of the operators at and below one, down to the nearest state."""

    rows: int = 0
    """Of the largest source."""
    changed_rows: int = 0
    has_join: bool = False


def extents(plan: Plan, changes: Mapping[Source, SourceDelta], sizes: Mapping[Source, int]) -> dict[Operator, Extent]:
    found: dict[Operator, Extent] = {}
    for node in plan.operators:
        if isinstance(node, op.Scan):
            change = changes.get(node.source)
            found[node] = Extent(sizes.get(node.source, 0), change.count if change else 0)
            continue
        found[node] = extent_over(node, found)
    return found


def extent_over(node: Operator, found: Mapping[Operator, Extent]) -> Extent:
    """Given those of its inputs."""
    below = [] if node.stateful else [found[child] for child in node.inputs]
    return Extent(
        max((extent.rows for extent in below), default=0),
        sum(extent.changed_rows for extent in below),
        isinstance(node, op.Join) or any(extent.has_join for extent in below),
    )


def rows_paired_with_clock(plan: Plan, sizes: Mapping[Source, int]) -> int:
    """About how many rows change whenever the clock moves, as they do for `now() AS loaded_at`."""
    found = extents(plan, {}, sizes)
    joins = (node for node in plan.operators if isinstance(node, op.Join) and node.kind == "inner")
    return max((found[j].rows for j in joins if not j.conditions and isinstance(j.right, op.Clock)), default=0)
