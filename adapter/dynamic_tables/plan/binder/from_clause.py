"""Binds a FROM clause."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dynamic_tables.errors import Unsupported
from dynamic_tables.names import fold
from dynamic_tables.plan.binder import marks, pivot
from dynamic_tables.plan.binder.expressions import ExpressionBinder
from dynamic_tables.plan.binder.row_values import attach, filtered
from dynamic_tables.plan.binder.scope import Context, Field, Relation, Scope
from dynamic_tables.plan.binder.tables import function_rows, literal_rows
from dynamic_tables.plan.decorrelate import lateral_join
from dynamic_tables.plan.joins import asof_arms, asof_join, factored, full_arms, with_unmatched
from dynamic_tables.plan.operators import Operator
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import Call, Expr, Op

if TYPE_CHECKING:
    from dynamic_tables.plan.binder.query import Binder


@dataclass(frozen=True)
class Joined:
    """Inner joins that are not ordered yet, as WHERE may still add their keys."""

    parts: tuple[Operator, ...]
    fields: tuple[Field, ...] = ()
    conditions: tuple[Expr, ...] = ()
    order: tuple[Expr, ...] = ()


class FromBinder:
    def __init__(self, binder: Binder, context: Context) -> None:
        self._binder = binder
        self._builder = binder.builder
        self._context = context

    def bind(self, source: q.From | None) -> Joined:
        if source is None:
            return Joined((self._builder.one_row(),))
        if isinstance(source, q.JoinRef):
            return self._join(source)
        relation, table = self._item(source)
        relation = relation.named(source.column_aliases)
        qualifier = tuple(map(fold, (source.alias,) if source.alias else table))
        fields = tuple(
            Field(name, column, qualifier) for name, column in zip(relation.names, relation.columns, strict=True)
        )
        if isinstance(source, q.FunctionRef) and not source.column_aliases and fields[0].name == source.alias:
            # The column of `range(3) AS r` answers to both names.
            fields = (replace(fields[0], synonym=source.call.name), *fields[1:])
        return Joined((relation.node,), fields, order=relation.order)

    def _item(self, source: q.From) -> tuple[Relation, q.Parts]:
        binder, context = self._binder, self._context
        match source:
            case q.TableRef():
                return binder.tables.read(source.parts, context)
            case q.DerivedRef():
                return binder.query(source.query, context), ("unnamed_subquery",)
            case q.FunctionRef():
                return function_rows(binder, source, context), (source.call.name,)
            case q.ValuesRef():
                return literal_rows(binder, source, context), ()
            case q.PivotRef() | q.UnpivotRef():
                return pivot.bind(binder, source, self.bind(source.source), context), ()
        raise AssertionError(source)

    def _sealed(self, joined: Joined) -> Operator:
        return filtered(self._builder, joined.parts, joined.conditions)

    def _join(self, ref: q.JoinRef) -> Joined:
        self._binder.budget.spend(1)
        left = self.bind(ref.left)
        beside = replace(self._context, outer=Scope(left.fields, self._context.outer))
        right = FromBinder(self._binder, beside).bind(ref.right)
        fields, conditions = _using(ref, left.fields, right.fields)
        if ref.on:
            scope = Scope(left.fields + right.fields, self._context.outer)
            conditions += factored(ExpressionBinder(self._binder, scope, self._context).bind(ref.on))
        is_lateral = any(part.outer & other.offered for part in right.parts for other in left.parts)
        if ref.kind == "inner" and not ref.asof and not is_lateral:
            return Joined(
                left.parts + right.parts,
                fields,
                (*left.conditions, *right.conditions, *conditions),
                left.order,
            )
        if ref.kind == "inner" and not ref.asof:
            node = lateral_join(self._builder, "inner", self._sealed(left), self._sealed(right))
            return Joined((node,), fields, tuple(conditions), left.order)

        first, second = self._sealed(left), self._sealed(right)
        if ref.kind in ("left", "semi", "anti") and not ref.asof and _has_subquery_on_both(conditions, first, second):
            # As the filter of a lateral right side, the subquery sees both rows.
            second, conditions = filtered(self._builder, [second], conditions), []
        first, second, conditions = self._with_row_values(first, second, conditions)
        if is_lateral and (ref.asof or ref.kind in ("right", "full")):
            raise Unsupported(f"a LATERAL {ref.kind.upper()} JOIN has no change rule")
        if ref.kind == "full" or (ref.asof and ref.kind == "right"):
            arms = asof_arms(self._builder, ref.kind, first, second, conditions) if ref.asof else None
            node, renamed = with_unmatched(self._builder, *(arms or full_arms(first, second, conditions)))
            return Joined((node,), tuple(replace(f, value=f.value.substitute(renamed)) for f in fields))
        if ref.asof and ref.kind in ("inner", "left"):
            node = asof_join(self._builder, ref.kind, first, second, conditions)
        elif ref.kind == "right":
            node = lateral_join(self._builder, "left", second, first, conditions)
        else:
            node = lateral_join(self._builder, ref.kind, first, second, conditions)
        return Joined((node,), left.fields if ref.kind in ("semi", "anti") else fields, order=left.order)

    def _with_row_values(
        self, left: Operator, right: Operator, conditions: list[Expr]
    ) -> tuple[Operator, Operator, list[Expr]]:
        """Attaches each subquery in an outer join's ON to the side that it refers to."""
        for part in marks.find(conditions, marks.Mark):
            if part not in marks.find(conditions, marks.Mark):
                continue
            if part.uses.isdisjoint(right.offered):
                left, (value,) = attach(self._builder, left, [part])
            elif part.uses.isdisjoint(left.offered):
                right, (value,) = attach(self._builder, right, [part])
            else:
                raise Unsupported("a subquery in the ON of a right, full or ASOF join refers to both sides")
            conditions = marks.swap(conditions, {part: value})
        return left, right, conditions


def _has_subquery_on_both(conditions: list[Expr], left: Operator, right: Operator) -> bool:
    subqueries = marks.find(conditions, marks.Nested)
    return any(part.uses & left.offered and part.uses & right.offered for part in subqueries)


def _using(ref: q.JoinRef, left: tuple[Field, ...], right: tuple[Field, ...]) -> tuple[tuple[Field, ...], list[Expr]]:
    """The fields of a join, and the conditions that USING or NATURAL stand for."""
    left_scope, right_scope = Scope(left), Scope(right)
    shared = [f.name for f in left if not f.merged and right_scope.field(f.name)] if ref.natural else ref.using
    fields = [*left, *right]
    conditions: list[Expr] = []
    for name in shared:
        first, second = left_scope.field(name), right_scope.field(name)
        if not first or not second:
            raise Unsupported(f"the USING column {name} is not on both sides")
        values = (first.value, second.value)
        conditions.append(Op(">=" if ref.asof and name == shared[-1] else "=", values))
        merged = {"right": second.value, "full": Call("coalesce", values)}.get(ref.kind, first.value)
        fields[fields.index(second)] = replace(second, merged=True)
        place = fields.index(first)
        fields[place : place + 1] = [Field(first.name, merged), replace(first, merged=True)]
    return tuple(fields), conditions
