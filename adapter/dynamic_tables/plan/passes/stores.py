"""Stores intermediate results in long chains of joins.

A change to one input looks up its matches through the operators of the other. Ending each look-up after a
fixed number of them keeps the generated SQL, and the work of a refresh, linear in the size of the plan.
"""

from __future__ import annotations

from dataclasses import replace

from dynamic_tables.plan.operators import Join, Operator, Store, rewrite

_MOST_JOINS = 8
_MOST_OPERATORS = 120


def add_stores(root: Operator) -> Operator:
    reach: dict[Operator, tuple[int, int]] = {}
    stores: dict[Operator, Operator] = {}

    def bounded(child: Operator, reader: Operator) -> Operator:
        joins, operators = reach[child]
        if operators < _MOST_OPERATORS and (joins < _MOST_JOINS or not isinstance(reader, Join)):
            return child
        store = stores.setdefault(child, Store(inputs=(child,), columns=child.columns))
        reach[store] = (0, 1)
        return store

    def change(node: Operator, _: Operator) -> Operator:
        if not isinstance(node, Store):
            node = replace(node, inputs=tuple(bounded(child, node) for child in node.inputs))
        below = [] if node.stateful else [reach[child] for child in node.inputs]
        reach[node] = (sum(j for j, _ in below) + isinstance(node, Join), sum(o for _, o in below) + 1)
        return node

    return rewrite(root, change)
