"""Builds the operator for unnest() in a select list."""

from __future__ import annotations

from collections.abc import Sequence

from dynamic_tables.errors import Unsupported
from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.builder import Builder
from dynamic_tables.plan.operators import Operator, Unnest
from dynamic_tables.syntax.expressions import Column, Expr, Labelled, Row


def unnested(builder: Builder, node: Operator, expressions: Sequence[Expr]) -> tuple[Operator, list[Expr]]:
    """A call that spreads a struct over several columns is replaced by a Row of them, each with its name."""
    expressions = list(expressions)
    while found := marks.find(expressions, marks.Unnested):
        innermost = [part for part in found if not marks.find([part.call], marks.Unnested)]
        if len(found) > len(innermost) > 1:
            raise Unsupported("nested calls of unnest() advance in step with others")
        replacements: dict[Expr, Expr] = {}
        produced: list[Column] = []
        for part in innermost:
            described = builder.describe(f"SELECT {part.call} AS _single FROM {builder.sample_row([part.call])}")
            columns = builder.columns(described)
            produced += columns
            named = tuple(Labelled(name, column) for (name, _), column in zip(described, columns, strict=True))
            replacements[part] = columns[0] if described[0][0] == "_single" else Row(named)
        calls = tuple(part.call for part in innermost)
        node = Unnest(inputs=(node,), calls=calls, produced=tuple(produced), columns=(*node.columns, *produced))
        expressions = marks.swap(expressions, replacements)
    return node, expressions
