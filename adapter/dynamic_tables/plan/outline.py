"""A plan as an indented tree, with the strategy and the state of each operator."""

from __future__ import annotations

import re

from dynamic_tables.plan import operators as op
from dynamic_tables.plan.operators import Operator, is_single_row, readers
from dynamic_tables.plan.plan import Plan
from dynamic_tables.syntax.expressions import all_of, listed

_WIDEST = 120
_DEEPEST = 40


def outline(plan: Plan, with_strategies: bool = True) -> str:
    counts = readers(plan.root)
    labels: dict[Operator, int] = {}
    lines = []
    pending = [(plan.root, 0)]
    while pending:
        node, depth = pending.pop()
        indent = "  " * min(depth, _DEEPEST)
        if node in labels:
            lines.append(f"{indent}same as #{labels[node]}")
            continue
        label = f"#{labels.setdefault(node, len(labels) + 1)} " if counts[node] > 1 else ""
        how = strategy(node) if node in plan.moving else "constant"
        lines.append(f"{indent}{label}{_shortened(_heading(node))}" + (f"  [{how}]" if how and with_strategies else ""))
        pending += [(child, depth + 1) for child in reversed(node.inputs)]
    return "\n".join(lines)


def strategy(node: Operator) -> str:
    if node.recomputes:
        return f"recompute: {node.recomputes}"
    match node:
        case op.Join(kind="inner"):
            return "delta join"
        case op.Join(kind="semi", keys=()) if is_single_row(node.right):
            return "threshold"
        case op.Join():
            return "affected rows"
        case op.Aggregate(running=True):
            return "running totals"
        case op.Window(by_position=True):
            return "later rows"
        case op.Aggregate() | op.Window():
            return "affected keys"
        case op.TopK():
            return "top rows"
        case op.Store() | op.Clock():
            return "stored"
    return ""


def _heading(node: Operator) -> str:
    match node:
        case op.Scan():
            return f"scan {node.source} ({listed(node.names)})"
        case op.Filter():
            return f"filter {all_of(node.conditions)}"
        case op.Join():
            return f"{node.kind} join on {all_of(node.conditions)}"
        case op.Aggregate(computed=()):
            return f"distinct {listed(node.keys)}"
        case op.Aggregate():
            return f"aggregate by ({listed(node.keys)}): {listed(node.computed)}"
        case op.Window():
            return f"window by ({listed(node.keys)}): {listed(node.computed)}" + "".join(
                f" keep {c}" for c in node.conditions
            )
        case op.Computing():
            return f"{type(node).__name__.lower()} {listed(node.computed)}"
        case op.TopK():
            return f"top {node.limit} by ({listed(node.order)})"
        case op.Unnest():
            return f"unnest {listed(node.calls)}"
        case op.TableFunction():
            return f"rows of {node.call}"
        case op.Opaque():
            return f"opaque {node.sql}"
        case op.UnionAll():
            return "union all"
    return type(node).__name__.lower()


def _shortened(text: str) -> str:
    text = re.sub(r"\s+", " ", text)
    return text if len(text) <= _WIDEST else text[: _WIDEST - 3] + "..."
