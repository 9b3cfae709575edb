"""Merges operators where the pair has a cheaper rule than its parts."""

from __future__ import annotations

from dataclasses import replace

from dynamic_tables.plan import operators as op
from dynamic_tables.plan.operators import Operator, is_single_row, readers, rewrite
from dynamic_tables.syntax.expressions import Binding, Call, Literal, Op, Over


def fuse(root: Operator) -> Operator:
    counts = readers(root)

    def change(node: Operator, original: Operator) -> Operator:
        match node:
            case op.Filter(inputs=(op.Window() as window,)) if counts[original.input] == 1:
                # Only the rows that pass QUALIFY need to be stored.
                return _on_top_rows(replace(window, conditions=(*window.conditions, *node.conditions)))
            case op.Join(kind="inner") if is_single_row(node.right) and node.offered <= node.left.offered:
                # A comparison with one value only decides which rows stay.
                return replace(node, kind="semi")
        return node

    return rewrite(root, change)


def _on_top_rows(window: op.Window) -> op.Window:
    """row_number() OVER (ORDER BY x) <= 10 only needs to number the top 10."""
    if window.keys or not window.reason or len(window.computed) != 1:
        return window
    for condition in window.conditions:
        match window.computed[0], condition:
            case (
                Binding(place, Call("row_number", order=(), over=Over(order=order))),
                Op("<=" | "<" | "=", (compared, Literal(integer=int(limit)))),
            ) if compared == place:
                top = op.TopK(inputs=window.inputs, order=order, limit=limit, columns=window.input.columns)
                return replace(window, inputs=(top,), reason="")
    return window
