"""UNION, INTERSECT and EXCEPT: count each row's copies in each arm, and decide from the counts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from dynamic_tables.names import fold
from dynamic_tables.plan.binder.scope import Relation
from dynamic_tables.plan.builder import Builder, aggregate, narrow
from dynamic_tables.plan.joins import where
from dynamic_tables.plan.operators import Columns, TableFunction
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import FALSE, NULL, TRUE, Call, Column, Expr, cast, form, listed

_COPIES = {
    ("intersect", False): "CASE WHEN {} > 0 AND {} > 0 THEN 1 ELSE 0 END",
    ("intersect", True): "least({}, {})",
    ("except", False): "CASE WHEN {} > 0 AND {} = 0 THEN 1 ELSE 0 END",
    ("except", True): "({} - {})",
}


def combined(builder: Builder, operation: q.SetOperation, arms: Sequence[Relation]) -> Relation:
    if operation.kind != "union":
        return reduce(lambda left, right: _by_counts(builder, operation, left, right), arms)
    names, rows = _by_name(arms) if operation.by_name else (arms[0].names, [arm.columns for arm in arms])
    columns = _common_columns(builder, names, rows)
    node = builder.union([(arm.node, row) for arm, row in zip(arms, rows, strict=True)], columns)
    return Relation(node if operation.all else aggregate(node, columns), names, columns)


def _by_name(arms: Sequence[Relation]) -> tuple[q.Parts, list[Sequence[Expr]]]:
    names: dict[str, str] = {}
    for arm in arms:
        names |= {fold(name): name for name in arm.names if fold(name) not in names}
    by_arm = [dict(zip(map(fold, arm.names), arm.columns, strict=True)) for arm in arms]
    return tuple(names.values()), [[columns.get(name, NULL) for name in names] for columns in by_arm]


def _common_columns(builder: Builder, names: q.Parts, rows: Sequence[Sequence[Expr]]) -> Columns:
    typed = (listed(cast(NULL, v.type) if isinstance(v, Column) else v for v in row) for row in rows)
    described = builder.describe(" UNION ALL ".join(f"SELECT {row}" for row in dict.fromkeys(typed)))
    return builder.columns([(name, type_) for name, (_, type_) in zip(names, described, strict=True)])


def _by_counts(builder: Builder, operation: q.SetOperation, left: Relation, right: Relation) -> Relation:
    columns = _common_columns(builder, left.names, [left.columns, right.columns])
    is_left = builder.column("is_left", "BOOLEAN")
    node = builder.union(
        [(left.node, [*left.columns, TRUE]), (right.node, [*right.columns, FALSE])], (*columns, is_left)
    )
    sides = [Call("count", filter=is_left), Call("count", filter=form("(NOT {})", is_left))]
    counts = builder.bindings(sides, ["left_copies", "right_copies"])
    template = _COPIES[operation.kind, operation.all].replace("least", builder.inspector.built_in("least"))
    copies = form(template, *(count.column for count in counts))
    node = where(aggregate(node, columns, counts), [form("({} > 0)", copies)])
    if operation.all:
        copy = (builder.column("copy", "BIGINT"),)
        node = TableFunction(inputs=(node,), call=builder.inspector.series(copies), produced=copy, columns=columns)
    return Relation(narrow(node, columns), left.names, columns)
