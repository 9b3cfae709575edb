"""Builds joins: chooses their order, and places each condition as low as it can go."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dynamic_tables.plan.builder import Builder, stem
from dynamic_tables.plan.operators import Columns, Filter, Join, Operator, equality
from dynamic_tables.plan.types import is_comparable
from dynamic_tables.syntax.expressions import NULL, NULL_SAFE, Column, Expr, Literal, Op, all_of, conjuncts

_ASOF_COMPARISONS = ("<", "<=", ">", ">=")


def join(
    kind: str, left: Operator, right: Operator, conditions: Iterable[Expr] = (), mark: Column | None = None
) -> Operator:
    conditions = list(conditions)
    if not kind.startswith("asof"):
        on_right = [c for c in conditions if c.uses and c.uses <= right.offered]
        right, conditions = where(right, on_right), [c for c in conditions if c not in on_right]
    added = (mark,) if mark else () if kind in ("semi", "anti") else right.columns
    return Join(
        kind=kind,
        inputs=(left, right),
        conditions=tuple(conditions),
        mark=mark,
        columns=(*left.columns, *added),
    )


def where(node: Operator, conditions: Iterable[Expr]) -> Operator:
    conditions = list(conditions)
    if conditions and isinstance(node, Join):
        left, right = node.inputs
        on_left = [c for c in conditions if c.uses <= left.offered]
        across = [c for c in conditions if c not in on_left and node.kind == "inner" and c.uses <= node.offered]
        on_right = [c for c in across if c.uses <= right.offered]
        node = replace(
            node,
            inputs=(where(left, on_left), where(right, on_right)),
            conditions=(*node.conditions, *(c for c in across if c not in on_right)),
        )
        conditions = [c for c in conditions if c not in on_left and c not in across]
    return Filter(inputs=(node,), conditions=tuple(conditions), columns=node.columns) if conditions else node


def inner_joins(parts: Sequence[Operator], conditions: Sequence[Expr]) -> Operator:
    """Joins the parts in the order written, except that one with a key to the others goes first."""
    node, waiting = parts[0], list(parts[1:])
    while waiting:
        keyed = (part for part in waiting if any(equality(c, node.offered, part.offered) for c in conditions))
        part = next(keyed, waiting[0])
        waiting.remove(part)
        node = join("inner", node, part)
    return where(node, conditions)


def column_keys(builder: Builder, node: Join) -> list[tuple[Column, Column]]:
    """The left and right columns of the keys under which a join matches just the rows that GROUP BY puts together."""
    return [
        (key.left, key.right)
        for key in node.keys
        if isinstance(key.left, Column) and isinstance(key.right, Column) and not key.null_safe
        if key.left.type == key.right.type and is_comparable(key.left.type, builder.collated)
    ]


def full_arms(left: Operator, right: Operator, conditions: Sequence[Expr]) -> tuple[Operator, Operator]:
    """L full join R = (L left join R) + (R anti join L)."""
    return join("left", left, right, conditions), join("anti", right, left, conditions)


def with_unmatched(builder: Builder, joined: Operator, unmatched: Operator) -> tuple[Operator, dict[Column, Column]]:
    """A join's rows, and those of its right side that found no partner. Also returns each column's new name."""
    renamed = {column: builder.column(stem(column), column.type) for column in joined.columns}
    padded = [column if column in unmatched.offered else NULL for column in joined.columns]
    return builder.union([(joined, joined.columns), (unmatched, padded)], tuple(renamed.values())), renamed


def asof_join(builder: Builder, kind: str, left: Operator, right: Operator, conditions: Sequence[Expr]) -> Operator:
    ranked, _, is_first = _ranked_among_ties(builder, left, right, conditions)
    return join("asof" if kind == "inner" else "asof left", left, where(ranked, [is_first]), conditions)


def asof_arms(
    builder: Builder, kind: str, left: Operator, right: Operator, conditions: Sequence[Expr]
) -> tuple[Operator, Operator]:
    """For a right or full ASOF join: its matches, and the right rows that are nobody's nearest."""
    ranked, keys, is_first = _ranked_among_ties(builder, left, right, conditions)
    joined = join("asof" if kind == "right" else "asof left", left, where(ranked, [is_first]), conditions)
    taken, renamed = builder.rename(joined, (*keys, *is_first.uses))
    return joined, join("anti", ranked, taken, [Op(NULL_SAFE, pair) for pair in renamed.items()])


def _ranked_among_ties(
    builder: Builder, left: Operator, right: Operator, conditions: Sequence[Expr]
) -> tuple[Operator, Columns, Expr]:
    """Settles ties on the right side first, and stores the choice, so that the join itself repeats."""
    compared = []
    for condition in conditions:
        is_comparison = isinstance(condition, Op) and condition.symbol in _ASOF_COMPARISONS
        as_key = Op("=", condition.args) if isinstance(condition, Op) and is_comparison else condition
        key = equality(as_key, left.offered, right.offered)
        compared += [key.right] if key else [column for column in right.columns if column in condition.uses]
    right, keys = builder.compute(right, compared)
    right, place = builder.numbered(right, keys, ())
    return right, keys, Op("=", (place, Literal("1")))


def factored(predicate: Expr | None) -> list[Expr]:
    """The conjuncts of a predicate, with (k AND a) OR (k AND b) read as k AND (a OR b): k may be a join key."""
    result: list[Expr] = []
    for part in conjuncts(predicate):
        options = [conjuncts(arg) for arg in part.args] if isinstance(part, Op) and part.symbol == "OR" else [[]]
        common = [term for term in options[0] if all(term in option for option in options[1:])]
        rests = tuple(all_of(term for term in option if term not in common) for option in options)
        result += [*common, Op("OR", rests)] if common else [part]
    return result
