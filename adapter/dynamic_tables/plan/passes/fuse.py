"""Merges operators where the pair has a cheaper rule than its parts."""

from __future__ import annotations

from dataclasses import replace

from dynamic_tables.plan import operators as op
from dynamic_tables.plan.operators import Operator, is_single_row, readers, rewrite


def fuse(root: Operator) -> Operator:
    counts = readers(root)

    def change(node: Operator, original: Operator) -> Operator:
        match node:
            case op.Filter(inputs=(op.Window() as window,)) if counts[original.input] == 1:
                # Only the rows that pass QUALIFY need to be stored.
                return replace(window, conditions=(*window.conditions, *node.conditions))
            case op.Join(kind="inner") if is_single_row(node.right) and node.offered <= node.left.offered:
                # A comparison with one value only decides which rows stay.
                return replace(node, kind="semi")
        return node

    return rewrite(root, change)
