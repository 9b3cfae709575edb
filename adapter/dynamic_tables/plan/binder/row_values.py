"""Gives each row the values that its expressions take from elsewhere: subqueries, the clock, chance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dynamic_tables.errors import Unsupported
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.binder.scope import Relation
from dynamic_tables.plan.builder import Builder, aggregate, narrow, window
from dynamic_tables.plan.decorrelate import lateral_join
from dynamic_tables.plan.joins import inner_joins, join, where
from dynamic_tables.plan.operators import Operator, is_single_row
from dynamic_tables.syntax.expressions import (
    TRUE,
    Call,
    Expr,
    Form,
    Labelled,
    Literal,
    Op,
    Over,
    Parameter,
    Sort,
    all_of,
    form,
    used_by,
)

_TOO_MANY_ROWS = "More than one row returned by a subquery used as an expression"
_COUNT = Call("count")


def attach(builder: Builder, node: Operator, expressions: Sequence[Expr]) -> tuple[Operator, list[Expr]]:
    """`node` with those values joined on, and the expressions rewritten to read them from its columns."""
    expressions = list(expressions)
    if readings := _clock_readings(expressions):
        computed = builder.bindings([_unmarked(reading) for reading in readings], ["clock"] * len(readings))
        columns = tuple(binding.column for binding in computed)
        node = join("inner", node, op.Clock(computed=tuple(computed), columns=columns))
        expressions = marks.swap(expressions, dict(zip(readings, columns, strict=True)))
    while ready := [part for part in marks.find(expressions, marks.Mark) if _is_ready(part)]:
        values: dict[Expr, Expr] = {}
        for part in ready:
            if isinstance(part, marks.Nested):
                node, values[part] = _subquery(builder, node, part)
            elif isinstance(part, marks.Volatile):
                (binding,) = builder.bindings([part.call])
                node = window(node, (), [binding], f"{part.call.name}() gives another result each time")
                values[part] = binding.column
        expressions = marks.swap(expressions, values)
    return node, expressions


def filtered(builder: Builder, parts: Sequence[Operator], conditions: Sequence[Expr]) -> Operator:
    """The inner join of `parts`, where all conditions hold."""
    offered = frozenset().union(*(part.offered for part in parts))
    plain = [condition for condition in conditions if not marks.find([condition], marks.Mark)]
    node = inner_joins(parts, [condition for condition in plain if condition.uses <= offered])
    # References to an enclosing query go last, where they can be lifted into a join with it. A subquery that has
    # one too rules that out. Then they go first, or it would run for every pairing of the two queries' rows.
    correlated = [condition for condition in plain if not condition.uses <= offered]
    if not used_by(marks.find(conditions, marks.Nested)) <= offered:
        node, correlated = where(node, correlated), []
    for condition in conditions:
        if condition not in plain:
            node = _where_marked(builder, node, condition)
    return where(node, correlated)


def _where_marked(builder: Builder, node: Operator, condition: Expr) -> Operator:
    negated = isinstance(condition, Form) and condition.pieces == ("(NOT ", ")")
    test = condition.args[0] if isinstance(condition, Form) and negated else condition
    if isinstance(test, marks.Nested) and _is_ready(test):
        if test.kind == "exists" and test.uses & node.offered:
            return lateral_join(builder, "anti" if negated else "semi", node, test.relation.node)
        if test.kind == "any" and not negated:
            return lateral_join(builder, "semi", node, test.relation.node, _comparisons(test))
    extended, rewritten = attach(builder, node, [condition])
    return narrow(where(extended, rewritten), node.columns)


def _is_ready(part: Expr) -> bool:
    return isinstance(part, marks.Nested | marks.Volatile) and not marks.find(part.children(), marks.Mark)


def _clock_readings(expressions: Sequence[Expr]) -> list[Expr]:
    """The largest parts that depend on the clock alone: date_trunc('day', now()) moves once a day."""
    readings: dict[Expr, None] = {}

    def collect(part: Expr) -> Expr | None:
        special = [p for p in part.walk() if isinstance(p, marks.Mark | Parameter)]
        if not any(isinstance(p, marks.ClockRead) for p in special):
            return part
        if isinstance(part, marks.Aggregated | marks.Windowed | marks.Unnested):
            return replace(part, call=part.call.map(lambda argument: marks.transform(argument, collect)))
        if (
            part.uses
            or isinstance(part, Sort | Over | Labelled)
            or not all(isinstance(p, marks.ClockRead) for p in special)
        ):
            return None
        readings[part] = None
        return part

    for expression in expressions:
        marks.transform(expression, collect)
    return list(readings)


def _unmarked(reading: Expr) -> Expr:
    return marks.transform(reading, lambda part: _unmarked(part.value) if isinstance(part, marks.ClockRead) else None)


def _subquery(builder: Builder, node: Operator, nested: marks.Nested) -> tuple[Operator, Expr]:
    rows = nested.relation.node
    if nested.kind == "scalar":
        return _scalar(builder, node, nested.relation)
    if nested.kind == "exists":
        return _exists(builder, node, rows, [])
    comparisons = _comparisons(nested)
    node, matched = _exists(builder, node, rows, comparisons)
    # Without a match, the answer is NULL if some comparison was.
    if len(comparisons) == 1 and isinstance(comparisons[0], Op):
        operand, value = comparisons[0].args
        node, any_row = _exists(builder, node, rows, [])
        node, any_null = _exists(builder, node, where(rows, [form("({} IS NULL)", value)]), [])
        unknown: Expr = form("({} OR ({} AND {} IS NULL))", any_null, any_row, operand)
    else:
        node, unknown = _exists(builder, node, rows, [form("({} IS NULL)", all_of(comparisons))])
    return node, form("CASE WHEN {} THEN TRUE WHEN {} THEN NULL ELSE FALSE END", matched, unknown)


def _comparisons(nested: marks.Nested) -> list[Expr]:
    operand, values = nested.operand or TRUE, nested.relation.columns
    is_row = isinstance(operand, Call) and operand.name == "row" and len(operand.args) == len(values)
    if isinstance(operand, Call) and is_row and nested.comparison == "=":
        return [Op("=", pair) for pair in zip(operand.args, values, strict=True)]
    if len(values) == 1:
        return [Op(nested.comparison, (operand, values[0]))]
    raise Unsupported("a row is compared with a subquery by something other than =")


def _exists(builder: Builder, node: Operator, rows: Operator, conditions: list[Expr]) -> tuple[Operator, Expr]:
    if conditions or rows.outer & node.offered:
        mark = builder.column("matched", "BOOLEAN")
        return lateral_join(builder, "mark", node, rows, conditions, mark), mark
    # As one boolean, the subquery disturbs no row until its answer changes.
    (count,) = builder.bindings([_COUNT])
    rows, (found,) = builder.compute(aggregate(rows, (), [count]), [Op(">", (count.column, Literal("0")))], ["found"])
    return join("inner", node, narrow(rows, [found])), found


def _scalar(builder: Builder, node: Operator, relation: Relation) -> tuple[Operator, Expr]:
    rows, value = relation.node, relation.columns[0]
    if is_single_row(rows):
        rows, renamed = builder.rename(rows, [value])
        joined, columns = lateral_join(builder, "inner", node, rows), (*node.columns, *rows.columns)
        # A bare join can take a comparison with the value as its condition.
        return joined if joined.columns == columns else narrow(joined, columns), renamed[value]
    if rows.outer & node.offered and isinstance(rows, op.TopK) and rows.limit == 1:
        rows, renamed = builder.rename(rows, [value])
        return narrow(lateral_join(builder, "left", node, rows), (*node.columns, *rows.columns)), renamed[value]
    count, only = builder.bindings([_COUNT, Call("min", (value,))])
    node = lateral_join(builder, "inner", node, aggregate(rows, (), [count, only]))
    if builder.inspector.allows_many_scalar_rows():
        return node, only.column
    failure = builder.inspector.failure(_TOO_MANY_ROWS)
    return node, form("CASE WHEN {} > 1 THEN {} ELSE {} END", count.column, failure, only.column)
