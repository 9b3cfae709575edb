"""Without GROUP BY, an aggregate that picks one row, such as arg_max, reads it from a top 1."""

from __future__ import annotations

from dynamic_tables.plan import types
from dynamic_tables.plan.builder import Builder, aggregate, narrow, project
from dynamic_tables.plan.joins import join, where
from dynamic_tables.plan.operators import Aggregate, Operator, TopK, rewrite
from dynamic_tables.syntax.expressions import Binding, Call, Expr, Sort, form

_BY_SECOND_ARGUMENT = {
    **dict.fromkeys(("arg_min", "argmin", "min_by"), " ASC"),
    **dict.fromkeys(("arg_max", "argmax", "max_by"), " DESC"),
}


def pick_rows(root: Operator, builder: Builder) -> Operator:
    def change(node: Operator, _: Operator) -> Operator:
        if not isinstance(node, Aggregate) or node.keys:
            return node
        picks = {b: picked for b in node.computed if (picked := _picked(builder, node.input, b))}
        if not picks:
            return node
        others = [binding for binding in node.computed if binding not in picks]
        joined = aggregate(node.input, (), others) if others else builder.one_row()
        for picked in picks.values():
            joined = join("left", joined, picked)
        return joined

    return rewrite(root, change)


def _picked(builder: Builder, rows: Operator, binding: Binding) -> Operator | None:
    call = binding.value
    if not isinstance(call, Call) or call.distinct:
        return None
    order: tuple[Expr, ...] = call.order
    match call.name, call.args:
        case name, (_, key) if name in _BY_SECOND_ARGUMENT:
            order = (Sort(key, _BY_SECOND_ARGUMENT[name]), *order)
        case "min" | "max", (value,) if not types.is_comparable(binding.column.type, builder.collated):
            order = (Sort(value, " ASC" if call.name == "min" else " DESC"),)
        case "first" | "arbitrary" | "any_value", _:
            pass
        case _:
            return None
    present = [form("({} IS NOT NULL)", arg) for arg in builder.inspector.required_arguments(call)]
    rows = where(where(rows, [call.filter] if call.filter else []), present)
    rows = project(rows, [Binding(binding.column, call.args[0])])
    return narrow(TopK(inputs=(rows,), order=order, limit=1, columns=rows.columns), [binding.column])
