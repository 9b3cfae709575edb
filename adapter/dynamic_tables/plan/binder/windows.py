"""Builds the operators for window functions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.builder import Builder, unique, unpartitioned_reason, window
from dynamic_tables.plan.calls import takes_order
from dynamic_tables.plan.operators import Columns, Operator
from dynamic_tables.syntax.expressions import Call, Expr, Over

_BY_POSITION = {"row_number", "lag", "lead", "ntile"}


def windowed(
    builder: Builder, node: Operator, expressions: Sequence[Expr], order: tuple[Expr, ...]
) -> tuple[Operator, list[Expr]]:
    """Calls that share a partition key share an operator, and so one stored copy of the rows."""
    layers: list[tuple[Columns, dict[marks.Windowed, Call]]] = []
    for part in marks.find(expressions, marks.Windowed):
        over = part.call.over or Over()
        node, keys = builder.compute(node, [key for key in over.partition if key.uses])
        keys = unique(keys)
        call = _in_input_order(replace(part.call, over=replace(over, partition=keys)), order)
        for place, (shared, calls) in enumerate(layers):
            if shared == keys or (shared and set(shared) <= set(keys)) or (keys and set(keys) <= set(shared)):
                layers[place] = (min(shared, keys, key=len), calls | {part: call})
                break
        else:
            layers.append((keys, {part: call}))
    replacements: dict[Expr, Expr] = {}
    for keys, calls in layers:
        computed = builder.bindings(list(calls.values()))
        node = window(node, keys, computed, unpartitioned_reason(calls.values()))
        replacements |= {part: binding.column for part, binding in zip(calls, computed, strict=True)}
    return node, marks.swap(expressions, replacements)


def _in_input_order(call: Call, order: tuple[Expr, ...]) -> Call:
    """A window without ORDER BY over a sorted subquery sees the rows in that order."""
    over = call.over or Over()
    if not order or over.order:
        return call
    if call.name in _BY_POSITION or (over.frame and str(over.frame).startswith("ROWS")):
        return replace(call, over=replace(over, order=order))
    return replace(call, order=call.order or order) if takes_order(call) else call
