"""Finds the aggregates that can be kept as running totals, and reduces them to count, sum, avg, min and max.

A DISTINCT aggregate becomes a plain one over the distinct values, which have their own count of copies.
"""

from __future__ import annotations

from dataclasses import replace

from dynamic_tables.plan import types
from dynamic_tables.plan.builder import Builder, aggregate, stem
from dynamic_tables.plan.operators import Aggregate, Filter, Operator, Project, Store, rewrite
from dynamic_tables.syntax.expressions import NULL, TRUE, Binding, Call, Column, Expr, Literal, cast, form

_SYNONYMS = {"mean": "avg", "bool_and": "min", "bool_or": "max", "every": "min", "countif": "count_if"}
_MOST_DISTINCT_VALUES = 16


def use_running_totals(root: Operator, builder: Builder) -> Operator:
    def change(node: Operator, _: Operator) -> Operator:
        if not isinstance(node, Aggregate):
            return node
        running = as_running_totals(node, builder)
        if running or node.keys or _is_cheap_to_read(node.input):
            return running or node
        return replace(node, inputs=(Store(inputs=node.inputs, columns=node.input.columns),))

    return rewrite(root, change)


def _is_cheap_to_read(node: Operator) -> bool:
    while isinstance(node, Project | Filter):
        node = node.input
    return node.stateful or not node.inputs


def as_running_totals(node: Aggregate, builder: Builder) -> Operator | None:
    def comparable(column: Column) -> bool:
        return types.is_comparable(column.type, builder.collated)

    calls = [call for binding in node.computed if (call := simplified(binding))]
    if len(calls) < len(node.computed) or not all(map(comparable, node.keys)):
        return None
    values = [arg for call in calls for arg in call.args]
    child, columns = builder.compute(node.input, values)
    column_of = dict(zip(values, columns, strict=True))
    for call in calls:
        for column in map(column_of.__getitem__, call.args):
            if (call.name in ("sum", "avg") and not types.is_number(column.type)) or (
                call.name in ("min", "max") and not comparable(column)
            ):
                return None
    calls = [call.map(column_of.__getitem__) for call in calls]
    if len({call.args for call in calls if call.distinct}) > _MOST_DISTINCT_VALUES:
        return None
    if any(call.distinct for call in calls):
        child, calls = _over_distinct_values(builder, child, node.keys, calls)
    computed = tuple(Binding(binding.column, call) for binding, call in zip(node.computed, calls, strict=True))
    return replace(node, inputs=(child,), computed=computed, running=True)


def simplified(binding: Binding) -> Call | None:
    """The call with FILTER folded into its argument, if it is one of the five."""
    call = binding.value
    if not isinstance(call, Call) or len(call.args) > 1:
        return None
    name, value = _SYNONYMS.get(call.name, call.name), call.args[0] if call.args else None
    if value and call.name.startswith("bool_"):
        value = cast(value, "BOOLEAN")
    if value and name == "count_if" and binding.column.type.upper() == "BIGINT":
        name, value = "count", form("CASE WHEN {} THEN 1 END", value)
    elif value and name == "count_if":
        name, value = "sum", cast(cast(value, "BOOLEAN"), "INTEGER")
    elif name == "sum" and isinstance(value, Column) and value.type == "BOOLEAN":
        value = cast(value, "INTEGER")
    if name not in ("count", "sum", "avg", "min", "max") or (call.distinct and name != call.name):
        return None
    if call.order and name in ("sum", "avg") and types.is_float(binding.column.type):
        return None  # The order fixes the rounding, which a running total would not repeat.
    if call.filter:
        value = form("CASE WHEN {} THEN {} END", call.filter, value or Literal("1"))
    return Call(name, (value,) if value else (), distinct=call.distinct and name not in ("min", "max"))


def _over_distinct_values(
    builder: Builder, child: Operator, keys: tuple[Column, ...], calls: list[Call]
) -> tuple[Operator, list[Call]]:
    """One arm for the plain rows and one for each distinct value. A call sees NULLs from all arms but its own."""
    slots: dict[tuple[Expr, bool], Column] = {}
    rewritten = []
    for call in calls:
        value = call.args[0] if call.args else TRUE
        type_ = value.type if isinstance(value, Column) else "BOOLEAN"
        slot = slots.setdefault((value, call.distinct), builder.column(stem(value), type_))
        rewritten.append(Call(call.name, (slot,)))
    arms = [
        (
            replace(aggregate(child, (*keys, value)), running=True),
            [*keys, *(value if s == (value, True) else NULL for s in slots)],
        )
        for value, distinct in slots
        if distinct and isinstance(value, Column)
    ]
    plain = [(child, [*keys, *(NULL if distinct else value for value, distinct in slots)])] * (len(arms) < len(slots))
    return builder.union([*arms, *plain], (*keys, *slots.values())), rewritten
