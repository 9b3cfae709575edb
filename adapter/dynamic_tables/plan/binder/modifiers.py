"""Builds the operators for DISTINCT ON, LIMIT and OFFSET."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from dynamic_tables.errors import Unsupported
from dynamic_tables.plan.binder.scope import Relation
from dynamic_tables.plan.builder import Builder, narrow
from dynamic_tables.plan.joins import where
from dynamic_tables.plan.operators import Operator, TopK, is_single_row
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import Expr, Literal, Op, cast

if TYPE_CHECKING:
    from dynamic_tables.plan.binder.query import Binder


def first_of_each(builder: Builder, node: Operator, keys: Sequence[Expr], order: Sequence[Expr]) -> Operator:
    node, columns = builder.compute(node, keys)
    node, place = builder.numbered(node, columns, order)
    return where(node, [Op("=", (place, Literal("1")))])


def limited(binder: Binder, relation: Relation, query: q.Query) -> Relation:
    limit, offset = _count(binder, query.limit), _count(binder, query.offset) or 0
    builder, node = binder.builder, relation.node
    if limit is not None and not (limit and is_single_row(node)):
        node = TopK(inputs=(node,), order=relation.order, limit=limit + offset, columns=node.columns)
    if offset:
        reason = "OFFSET without LIMIT numbers every row" if limit is None else ""
        node, place = builder.numbered(node, (), relation.order, reason)
        node = narrow(where(node, [Op(">", (place, Literal(str(offset))))]), relation.node.columns)
    return replace(relation, node=node)


def _count(binder: Binder, value: Expr | None) -> int | None:
    if value is None:
        return None
    if any(isinstance(part, q.Subquery | q.Name) for part in value.walk()):
        raise Unsupported("its LIMIT or OFFSET is not a constant")
    return binder.constant(cast(value, "BIGINT"))
