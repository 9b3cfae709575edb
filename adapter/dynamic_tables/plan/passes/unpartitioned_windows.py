"""Gives a window without PARTITION BY a cheaper way than computing all of its rows again.

An aggregate over all rows becomes a join with running totals. The other calls get one operator for each ORDER BY,
which is computed again from the first changed position. If one call fits neither, all stay as they are.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from dynamic_tables.plan import operators as op
from dynamic_tables.plan import types
from dynamic_tables.plan.builder import Builder, aggregate, project, unpartitioned_reason
from dynamic_tables.plan.joins import join, where
from dynamic_tables.plan.operators import Operator, inputs_first, is_single_row, rewrite
from dynamic_tables.plan.passes.running_totals import as_running_totals, simplified
from dynamic_tables.plan.spans import span_of, spans_all_rows
from dynamic_tables.syntax.expressions import Binding, Call, Column, Expr, Over, Sort

# By the place of 1 among 1, 2, NULL and NULL.
_DIRECTIONS = {1: " ASC NULLS LAST", 2: " DESC NULLS LAST", 3: " ASC NULLS FIRST", 4: " DESC NULLS FIRST"}


def split_unpartitioned_windows(root: Operator, builder: Builder) -> Operator:
    def change(node: Operator, _: Operator) -> Operator:
        if not isinstance(node, op.Window) or not node.recomputes:
            return node
        can_change = any(isinstance(below, op.Scan | op.Clock) for below in inputs_first(node))
        calls = {b.column: b.value for b in node.computed if isinstance(b.value, Call) and b.value.over}
        return _Split(builder, node).of(calls) if can_change and len(calls) == len(node.computed) else node

    return rewrite(root, change)


class _Split:
    def __init__(self, builder: Builder, window: op.Window) -> None:
        self._builder, self._window = builder, window
        self._constants = _constants(window.input)
        self._values: dict[Expr, Column] = {}
        """The sort keys and arguments, each with the column that holds it."""
        self._directions: dict[str, str] = {}

    def of(self, calls: dict[Column, Call]) -> Operator:
        totals: list[Binding] = []
        by_order: dict[tuple[Expr, ...], list[Binding]] = defaultdict(list)
        refused: list[Call] = []
        for column, written in calls.items():
            call = self._with_plain_order(written)
            if spans_all_rows(call) and self._totals([total := Binding(column, replace(call, over=None))]):
                totals.append(total)
            elif (ordered := self._in_order(column, call)) and ordered.over:
                by_order[ordered.over.order].append(Binding(column, ordered))
            else:
                refused.append(call)
        node = self._window.input
        joined = self._totals(totals) if totals else None
        refused += [calls[total.column] for total in totals if not joined]
        if refused:
            return replace(self._window, reason=unpartitioned_reason(refused))
        node = join("inner", node, joined) if joined else node
        node = project(node, [Binding(column, value) for value, column in self._values.items()])
        for computed in by_order.values():
            columns = (*node.columns, *(binding.column for binding in computed))
            node = op.Window(inputs=(node,), keys=(), computed=tuple(computed), columns=columns, by_position=True)
        return where(node, self._window.conditions)

    def _totals(self, computed: list[Binding]) -> Operator | None:
        return as_running_totals(aggregate(self._window.input, (), computed), self._builder)

    def _with_plain_order(self, call: Call) -> Call:
        """Without constants, and with the directions that the session's defaults stand for."""
        over = call.over or Over()
        sorts = [sort for sort in over.order if isinstance(sort, Sort) and not sort.uses <= self._constants]
        order = tuple(Sort(sort.value, self._direction(sort.direction)) for sort in sorts)
        return replace(call, over=replace(over, order=order))

    def _direction(self, written: str) -> str:
        if written not in self._directions:
            rank = f"{self._builder.inspector.built_in('rank')}() OVER (ORDER BY n{written})"
            places = f"SELECT n, {rank} AS place FROM (VALUES (1), (2), (NULL), (NULL)) t(n)"
            place = self._builder.inspector.value(f"SELECT place FROM ({places}) AS places WHERE n = 1")
            self._directions[written] = _DIRECTIONS[place]
        return self._directions[written]

    def _in_order(self, column: Column, call: Call) -> Call | None:
        """The call as the rule takes it, if it can go on from any position."""
        over, span = call.over or Over(), span_of(call)
        order = [Sort(self._column(sort.value), sort.direction) for sort in over.order if isinstance(sort, Sort)]
        if not span or not order:
            return call if span and call.name == "row_number" else None
        leading = self._column(order[0].value).type
        if not types.is_comparable(leading, collated=False):
            return None
        if (span.range_before or span.range_after) and not (types.is_number(leading) or types.is_moment(leading)):
            return None
        plain = self._carried(column, call) if span.is_running else call
        return plain and replace(plain, over=replace(over, order=tuple(order)))

    def _carried(self, column: Column, call: Call) -> Call | None:
        """A running call of one column, for which the result of earlier rows can stand in for those rows."""
        is_pick = call.name in ("first_value", "last_value")
        plain = call if is_pick else simplified(Binding(column, call))
        if not plain or plain.distinct or plain.order:
            return None
        args = tuple(map(self._column, plain.args))
        return None if plain.name in ("sum", "avg") and not types.is_number(args[0].type) else replace(plain, args=args)

    def _column(self, value: Expr) -> Column:
        if isinstance(value, Column):
            return value
        if value not in self._values:
            self._values[value] = self._builder.bindings([value])[0].column
        return self._values[value]


def _constants(node: Operator) -> frozenset[Column]:
    """Columns that are the same in all rows, such as the one for `ORDER BY (SELECT NULL)`."""
    match node:
        case op.Project():
            below = _constants(node.input)
            return below | {binding.column for binding in node.computed if binding.value.uses <= below}
        case op.Join(kind="inner" | "left", conditions=()) if is_single_row(node.right):
            return _constants(node.left) | node.right.offered
    return frozenset()
