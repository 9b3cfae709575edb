"""Totals the right side of a left join by its key, where an aggregate above reads nothing else of it.

A changed right row then finds one stored row for its key, and not every other right row that has the key.
"""

from __future__ import annotations

from dataclasses import replace

from dynamic_tables.plan import types
from dynamic_tables.plan.builder import Builder, aggregate, project
from dynamic_tables.plan.joins import column_keys, join
from dynamic_tables.plan.operators import Aggregate, Join, Operator, readers, rewrite
from dynamic_tables.syntax.expressions import Binding, Call, Column, Expr, Literal, cast

_OVER_PARTIALS = {"count": "sum", "sum": "sum", "min": "min", "max": "max"}


def total_before_joins(root: Operator, builder: Builder) -> Operator:
    counts = readers(root)

    def change(node: Operator, original: Operator) -> Operator:
        match node:
            case Aggregate(running=True, inputs=(Join(kind="left") as joined,)) if counts[original.input] == 1:
                return _pushed_down(builder, node, joined) or node
        return node

    return rewrite(root, change)


def _pushed_down(builder: Builder, node: Aggregate, joined: Join) -> Operator | None:
    left, right, keys = joined.left, joined.right, column_keys(builder, joined)
    calls = [b.value for b in node.computed if isinstance(b.value, Call) and _has_partials(b.value, right)]
    if not keys or len(keys) < len(joined.conditions) or not left.offered.issuperset(node.keys):
        return None
    if len(calls) < len(node.computed) or not any(call.args for call in calls) or _is_grouped(right):
        return None
    partials = builder.bindings(calls)
    totals = replace(aggregate(right, (column for _, column in keys), partials), running=True)
    # A left row without a partner is still one row.
    values = [p.column if call.args else _or(p.column, 1) for p, call in zip(partials, calls, strict=True)]
    rows, columns = builder.compute(join("left", left, totals, joined.conditions), values)
    merged = builder.bindings([Call(_OVER_PARTIALS[c.name], (v,)) for c, v in zip(calls, columns, strict=True)])
    results = [
        Binding(
            binding.column, cast(_or(total.column, 0) if call.name == "count" else total.column, binding.column.type)
        )
        for binding, call, total in zip(node.computed, calls, merged, strict=True)
    ]
    return project(replace(aggregate(rows, node.keys, merged), running=True), results)


def _has_partials(call: Call, right: Operator) -> bool:
    is_rounded = call.name == "sum" and any(types.is_float(column.type) for column in call.uses)
    return call.name in _OVER_PARTIALS and call.uses <= right.offered and not is_rounded


def _is_grouped(node: Operator) -> bool:
    while len(node.inputs) == 1 and not node.stateful:
        node = node.input
    return isinstance(node, Aggregate)


def _or(count: Column, otherwise: int) -> Expr:
    return Call("coalesce", (count, Literal(str(otherwise))))
