"""Drops the columns that nothing reads, down to the scans: a change to one of them then costs nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from dynamic_tables.plan import operators as op
from dynamic_tables.plan.builder import narrow
from dynamic_tables.plan.operators import Operator, inputs_first, is_single_row, rewrite
from dynamic_tables.syntax.expressions import Column, Row, used_by


def prune(root: Operator, outputs: Iterable[Column]) -> Operator:
    needed: dict[Operator, set[Column]] = defaultdict(set, {root: set(outputs)})
    pruned: dict[Operator, Operator] = {}
    for node in reversed(inputs_first(root)):
        pruned[node] = kept = _keeping(node, needed[node])
        if isinstance(kept, op.UnionAll | op.Opaque):
            for child, arm in zip(node.inputs, kept.arms, strict=True):
                needed[child] |= arm.uses
        elif not _does_nothing(kept):
            for child in node.inputs:
                needed[child] |= used_by(kept.children()) & child.offered
        else:
            needed[node.input] |= needed[node]

    def rebuilt(node: Operator, original: Operator) -> Operator:
        kept = pruned[original]
        if _does_nothing(kept):
            return node.input
        inputs = node.inputs
        if isinstance(node, op.Join) and (shared := node.left.offered & node.right.offered):
            # Both sides read one operator, and what renamed its columns is gone: each hides those that are not its own.
            owned = (needed[side] for side in original.inputs)
            inputs = tuple(_without(side, shared - own) for side, own in zip(inputs, owned, strict=True))
        return replace(kept, inputs=inputs)

    return rewrite(root, rebuilt)


def _without(node: Operator, hidden: frozenset[Column]) -> Operator:
    return narrow(node, (column for column in node.columns if column not in hidden)) if hidden else node


def _keeping(node: Operator, needed: set[Column]) -> Operator:
    match node:
        case op.Aggregate() | op.Window():
            needed = needed | set(node.keys)
        case op.TopK():
            needed = needed | used_by(node.order)
    places = [place for place, column in enumerate(node.columns) if column in needed]
    node = replace(node, columns=tuple(node.columns[place] for place in places))
    match node:
        case op.Scan():
            return replace(node, names=tuple(node.names[place] for place in places))
        case op.UnionAll():
            return replace(node, arms=tuple(Row(tuple(arm.values[p] for p in places)) for arm in node.arms))
        case op.Computing():
            read = needed | used_by(node.conditions) if isinstance(node, op.Window) else needed
            return replace(node, computed=tuple(binding for binding in node.computed if binding.column in read))
    return node


def _does_nothing(node: Operator) -> bool:
    match node:
        case op.Project(computed=()) | op.Window(computed=(), conditions=()):
            return True
        case op.Join(kind="mark"):
            return node.mark not in node.offered
        case op.Join(kind="inner", conditions=()):
            return is_single_row(node.right) and node.offered <= node.left.offered
    return False
