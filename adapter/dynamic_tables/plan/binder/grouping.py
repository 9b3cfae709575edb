"""Builds the aggregate of a SELECT. Grouping sets are a union of one aggregate for each set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from dynamic_tables.errors import Unsupported
from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.binder.row_values import attach
from dynamic_tables.plan.binder.unnesting import unnested
from dynamic_tables.plan.builder import Builder, aggregate, unique
from dynamic_tables.plan.calls import takes_order
from dynamic_tables.plan.operators import Operator
from dynamic_tables.syntax.expressions import NULL, Binding, Call, Column, Expr, Literal


def grouped(
    builder: Builder,
    node: Operator,
    groups: Sequence[Expr],
    sets: Sequence[Sequence[int]],
    expressions: Sequence[Expr],
    order: tuple[Expr, ...],
    lifted: Mapping[Expr, Column],
) -> tuple[Operator, list[Expr]]:
    """The aggregate, and the expressions rewritten to read its keys and results. Subqueries read those in `lifted`."""
    below = node.offered
    if len(sets) > 1 and len(set(groups)) < len(groups):
        raise Unsupported("its grouping sets name one key in two ways")
    totals = marks.find([*expressions, *lifted], marks.Aggregated)
    if any(total.uses and total.uses.isdisjoint(below) for total in totals):
        raise Unsupported("an aggregate in a subquery belongs to the query around it")
    node, values = attach(builder, node, [*groups, *(marks.Aggregated(_ordered(t.call, order)) for t in totals)])
    node, key_values = unnested(builder, node, values[: len(groups)])
    node, keys = builder.compute(node, key_values)
    computed = builder.bindings([total.call for total in values[len(groups) :] if isinstance(total, marks.Aggregated)])
    computed = [Binding(lifted.get(total, b.column), b.value) for total, b in zip(totals, computed, strict=True)]
    results = [binding.column for binding in computed]
    key_of = dict(zip(groups, keys, strict=True))
    replacements: dict[Expr, Expr] = {group: key for group, key in key_of.items() if not _is_constant(group)}
    replacements |= dict(zip(totals, results, strict=True))

    key_sets = [[keys[position] for position in positions] for positions in sets or [()]]
    groupings = marks.find(expressions, marks.Grouping)

    def bits(grouping: marks.Grouping, key_set: list[Column]) -> Expr:
        return Literal(str(int("".join("0" if key_of[key] in key_set else "1" for key in grouping.keys), 2)))

    if len(key_sets) == 1 and not groupings:
        node = aggregate(node, keys, computed)
    else:
        flags = [builder.column("grouping", "BIGINT") for _ in groupings]
        replacements |= dict(zip(groupings, flags, strict=True))
        arms = [
            (
                aggregate(node, key_set, computed),
                [
                    *(k if k in key_set else NULL for k in unique(keys)),
                    *results,
                    *(bits(g, key_set) for g in groupings),
                ],
            )
            for key_set in key_sets
        ]
        node = builder.union(arms, (*unique(keys), *results, *flags))
    rewritten = [
        key_of.get(e) or swapped for e, swapped in zip(expressions, marks.swap(expressions, replacements), strict=True)
    ]
    if any((expression.uses & below) - node.offered for expression in rewritten):
        raise Unsupported("it uses a column that is neither grouped nor aggregated")
    return node, rewritten


def is_grouped(expression: Expr, groups: Sequence[Expr], below: frozenset[Column]) -> bool:
    """Whether an expression can be computed after grouping."""
    covered = dict.fromkeys((*groups, *marks.find([expression], marks.Aggregated)), NULL)
    return marks.swap([expression], covered)[0].uses & below <= set(groups)


def _is_constant(value: Expr) -> bool:
    return not value.uses and not marks.find([value], marks.Mark)


def _ordered(call: Call, order: tuple[Expr, ...]) -> Call:
    """list(x) over a sorted subquery keeps that order."""
    return replace(call, order=(*call.order, *order)) if takes_order(call) else call
