"""Turns a subquery that refers to the query around it into an ordinary join.

Where the references are plain conditions, they move up into the join. Otherwise the subquery is computed
once for each distinct value that it refers to (its domain), with those values as extra keys throughout.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dynamic_tables.errors import Unsupported
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.builder import Builder, aggregate, project, stem, unique
from dynamic_tables.plan.joins import join, where
from dynamic_tables.plan.operators import Operator, equality
from dynamic_tables.syntax.expressions import (
    NULL_SAFE,
    Binding,
    Call,
    Column,
    Expr,
    Literal,
    Op,
    Row,
    cast,
    in_order,
    used_by,
)

_ZERO_WHEN_EMPTY = {"count", "approx_count_distinct", "approx_distinct", "regr_count", "entropy"}
_ROW_BY_ROW = (op.Project, op.Filter, op.Unnest, op.TableFunction)


def lateral_join(
    builder: Builder,
    kind: str,
    left: Operator,
    right: Operator,
    conditions: Sequence[Expr] = (),
    mark: Column | None = None,
) -> Operator:
    """A join whose right side may refer to the columns of its left side."""
    if right.outer.isdisjoint(left.offered):
        return join(kind, left, right, conditions, mark)
    steps, base = _peel(right, _ROW_BY_ROW)
    if isinstance(base, op.Values) and len(base.rows) == 1 and not base.columns:
        if kind == "inner":
            return where(_stack(steps, left), conditions)
        if kind == "left" and not conditions and isinstance(right, op.TableFunction) and len(steps) == 1:
            return _stack([replace(right, keeps_unmatched=True)], left)
    if kind in ("inner", "left") and not conditions and (grouped := _grouped_by_key(builder, left, right)):
        return grouped
    if pulled := _pull_conditions(right, right.outer):
        return join(kind, left, pulled[0], [*pulled[1], *conditions], mark)
    referred = in_order(right.outer & left.offered)
    # The subquery can tell 'a' from 'A' even where a collation calls them equal.
    spellings = [Call("md5", (cast(column, "VARCHAR"),)) for column in referred if builder.may_be_collated(column)]
    left, referred = builder.compute(left, [*referred, *spellings])
    domain = _Domain(builder, left, referred)
    return join(kind, left, domain.push(right), [*_same(domain.renamed), *conditions], mark)


def _peel(node: Operator, kinds: tuple[type, ...]) -> tuple[list[Operator], Operator]:
    """The operators of those kinds at the top of `node`, lowest first; and what is under them."""
    steps: list[Operator] = []
    while isinstance(node, kinds):
        steps.insert(0, node)
        node = node.input
    return steps, node


def _stack(steps: Sequence[Operator], node: Operator) -> Operator:
    carried = node.columns
    for step in steps:
        node = replace(step, inputs=(node,), columns=unique((*carried, *step.columns)))
    return node


def _pull_conditions(node: Operator, outer: frozenset[Column]) -> tuple[Operator, list[Expr]] | None:
    """`node` without the conditions that refer to `outer`, and those conditions, if they are its only references."""
    if node.outer.isdisjoint(outer):
        return node, []
    if not isinstance(node, op.Filter | op.Project) or not (below := _pull_conditions(node.input, outer)):
        return None
    child, pulled = below
    if isinstance(node, op.Filter):
        pulled += [condition for condition in node.conditions if condition.uses & outer]
        return where(child, [condition for condition in node.conditions if condition not in pulled]), pulled
    if used_by(node.computed) & outer:
        return None
    carried = in_order(used_by(pulled) & child.offered)
    return replace(node, inputs=(child,), columns=unique((*node.columns, *carried))), pulled


def _grouped_by_key(builder: Builder, left: Operator, right: Operator) -> Operator | None:
    """(SELECT sum(x) FROM r WHERE r.k = l.k) is a left join to r grouped by k."""
    steps, total = _peel(right, (op.Project,))
    if not isinstance(total, op.Aggregate) or total.keys or used_by(total.computed) & left.offered:
        return None
    if not total.input.outer <= left.offered:
        return None  # Every group would be computed for every row of a query further out.
    child, conditions = _pull_conditions(total.input, left.offered) or (total.input, [])
    keys = [equality(condition, left.offered, child.offered) for condition in conditions]
    pairs = [key for key in keys if key and _compare_alike(builder, key.left, key.right)]
    if not pairs or len(pairs) < len(keys):
        return None
    grouped = aggregate(child, [key.right for key in pairs if isinstance(key.right, Column)], total.computed)
    return _stack(steps, _join_totals(builder, left, grouped, total, conditions))


def _compare_alike(builder: Builder, first: Expr, second: Expr) -> bool:
    """Grouping by one side must put together exactly the rows that the comparison does."""
    if not isinstance(first, Column) or not isinstance(second, Column):
        return False
    return first.type == second.type and not builder.may_be_collated(first)


def _join_totals(
    builder: Builder, left: Operator, grouped: Operator, total: op.Aggregate, conditions: Sequence[Expr]
) -> Operator:
    """A key without rows still has a result: a count of 0, and NULL for most others."""
    grouped, renamed = builder.rename(grouped, grouped.columns)

    def result(binding: Binding) -> Expr:
        value = renamed[binding.column]
        if isinstance(binding.value, Call) and binding.value.name in _ZERO_WHEN_EMPTY:
            return Call("coalesce", (value, cast(Literal("0"), value.type)))
        return value

    joined = join("left", left, grouped, [condition.substitute(renamed) for condition in conditions])
    return project(joined, [Binding(binding.column, result(binding)) for binding in total.computed])


def _same(pairs: dict[Column, Column]) -> list[Expr]:
    return [Op(NULL_SAFE, pair) for pair in pairs.items()]


class _Domain:
    def __init__(self, builder: Builder, left: Operator, referred: op.Columns) -> None:
        self._builder = builder
        self._rows, self.renamed = builder.rename(aggregate(left, referred), referred)
        self._keys = self._rows.columns
        self._pushed: dict[Operator, Operator] = {}

    def push(self, node: Operator) -> Operator:
        """`node` for every value of the domain at once, with that value beside each row."""
        if node not in self._pushed:
            correlated = not node.outer.isdisjoint(self.renamed)
            self._pushed[node] = self._push(node) if correlated else join("inner", self._rows, node)
        return self._pushed[node]

    def _push(self, node: Operator) -> Operator:
        node = node.map(lambda expression: expression.substitute(self.renamed))
        keys, columns = self._keys, (*self._keys, *node.columns)
        match node:
            case op.Filter():
                return where(self.push(node.input), node.conditions)
            case op.Project() | op.Unnest() | op.TableFunction():
                return replace(node, inputs=(self.push(node.input),), columns=columns)
            case op.Join():
                return self._join(node)
            case op.Aggregate():
                return self._aggregate(node)
            case op.Window():
                computed = tuple(Binding(b.column, self._partitioned(b.value)) for b in node.computed)
                inputs = (self.push(node.input),)
                return replace(node, inputs=inputs, keys=(*keys, *node.keys), computed=computed, columns=columns)
            case op.TopK():
                numbered, place = self._builder.numbered(self.push(node.input), keys, node.order)
                return where(numbered, [Op("<=", (place, Literal(str(node.limit))))])
            case op.UnionAll():
                arms = tuple(Row((*keys, *arm.values)) for arm in node.arms)
                return replace(node, inputs=tuple(map(self.push, node.inputs)), arms=arms, columns=columns)
        raise Unsupported("a subquery that runs as written refers to the query around it")

    def _partitioned(self, value: Expr) -> Expr:
        if isinstance(value, Call) and value.over:
            return replace(value, over=replace(value.over, partition=(*self._keys, *value.over.partition)))
        return value

    def _join(self, node: op.Join) -> Operator:
        left, right = node.inputs
        conditions = list(node.conditions)
        if not right.outer.isdisjoint(self.renamed):
            copies = {key: self._builder.column(stem(key), key.type) for key in self._keys}
            computed = tuple(Binding(copy, key) for key, copy in copies.items())
            right = op.Project(
                inputs=(self.push(right),), computed=computed, columns=(*copies.values(), *right.columns)
            )
            conditions += _same(copies)
        return join(node.kind, self.push(left), right, conditions, node.mark)

    def _aggregate(self, node: op.Aggregate) -> Operator:
        grouped = aggregate(self.push(node.input), (*self._keys, *node.keys), node.computed)
        if node.keys:
            return grouped
        # The copy keeps the domain's own names free for the left side of the join.
        rows, copies = self._builder.rename(self._rows, self._keys)
        joined = _join_totals(self._builder, rows, grouped, node, _same(copies))
        return project(joined, [Binding(key, copy) for key, copy in copies.items()])
