"""Flattens operators into a block: joins, conditions and at most one grouping, all over the columns of the sources.

Aliases, views, subqueries and the order of joins and conditions leave no trace in it.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dynamic_tables.names import TableName, fold, readable
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.types import equal_means_same
from dynamic_tables.server.query_rewrite.expressions import ROLLUPS, Total, has_total, normalized, total_in
from dynamic_tables.server.query_rewrite.refusal import Refusal
from dynamic_tables.syntax.expressions import Call, Column, Expr, Literal, cast, conjuncts

_MOST_SCANS, _MOST_NUMBERINGS, _MOST_PARTS = 32, 24, 2000


@dataclass(frozen=True)
class Rows:
    scans: frozenset[Column] = frozenset()
    """Joined by inner joins. Each is named as its columns' prefix, and has its database for a type."""
    outer_joins: frozenset[tuple[str, Rows]] = frozenset()
    """The kind and the right side of each left, semi and anti join, with its ON among that side's conditions."""
    conditions: frozenset[Expr] = frozenset()

    def where(self, conditions: Iterable[Expr]) -> Rows:
        return replace(self, conditions=self.conditions.union(conditions))


@dataclass(frozen=True)
class Block:
    rows: Rows
    values: Mapping[Column, Expr]
    """For each column of the operator."""
    keys: Mapping[Expr, str] | None = None
    """With their types. None if it does not aggregate."""
    having: frozenset[Expr] = frozenset()

    @property
    def inexact_keys(self) -> set[Expr]:
        """Those whose equal values can be told apart, as 0.0 and -0.0 can. A group shows only one of them."""
        return {key for key, type_ in (self.keys or {}).items() if not equal_means_same(type_, collated=False)}

    def map(self, change: Callable[[Expr], Expr]) -> Block:
        """Leaves the outer joins as they are."""
        return Block(
            replace(self.rows, conditions=frozenset(map(change, self.rows.conditions))),
            {column: change(value) for column, value in self.values.items()},
            self.keys and {change(key): type_ for key, type_ in self.keys.items()},
            frozenset(map(change, self.having)),
        )


class Layer(NamedTuple):
    """A dynamic table's query, which may stand in for a scan of it."""

    root: op.Operator
    columns: Mapping[str, Column]
    """By folded name. Only those that the table stores in the type that the query gives them."""


def block_of(node: op.Operator, layers: Mapping[TableName, Layer]) -> Block:
    return _Flattener(layers).block(node)


def numberings_of(node: op.Operator) -> Iterator[Block]:
    """The block, once for each way to number the scans of a table that is joined to itself."""
    flattener = _Flattener({})
    yield flattener.block(node)
    repeated = {name: count for name, count in flattener.scanned.items() if count > 1}
    orders = [list(itertools.islice(itertools.permutations(range(n)), _MOST_NUMBERINGS)) for n in repeated.values()]
    for numbers in itertools.islice(itertools.product(*orders), 1, _MOST_NUMBERINGS):
        yield _Flattener({}, dict(zip(repeated, numbers, strict=True))).block(node)


@dataclass
class _Flattener:
    layers: Mapping[TableName, Layer]
    numbers: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    scanned: Counter[str] = field(default_factory=Counter)

    def block(self, node: op.Operator) -> Block:
        block = self._whole(node)
        return replace(block, values={column: block.values[column] for column in node.columns})

    def _whole(self, node: op.Operator) -> Block:
        match node:
            case op.Scan(source=op.Source(table=TableName() as table)):
                return self._layer(node, table) if table in self.layers else self._scan(node, table)
            case op.Project():
                return _computing(self.block(node.input), node)
            case op.Filter():
                return _filtered(self.block(node.input), node.conditions)
            case op.Aggregate():
                return _grouped(self.block(node.input), node)
            case op.Join(kind="inner", inputs=(left, op.Clock() as clock)):
                return _filtered(_computing(self.block(left), clock), node.conditions)
            case op.Join(kind="inner" | "left" | "semi" | "anti"):
                return _joined(self.block(node.left), self.block(node.right), node)
        raise Refusal("its query has more than joins, filters and a grouping, such as a window, a LIMIT or a UNION")

    def _scan(self, node: op.Scan, table: TableName) -> Block:
        name = fold(str(table))
        place = self.scanned[name]
        self.scanned[name] += 1
        if self.scanned.total() > _MOST_SCANS:
            raise Refusal(f"it joins more than {_MOST_SCANS} tables")
        number = self.numbers[name][place] if name in self.numbers else place
        prefix = f"{name}#{number + 1}" if number else name
        pairs = zip(node.names, node.columns, strict=True)
        values = {column: Column(f"{prefix}.{readable(fold(each))}", column.type) for each, column in pairs}
        return Block(Rows(frozenset([Column(prefix, table.key[0])])), values)

    def _layer(self, node: op.Scan, table: TableName) -> Block:
        root, columns = self.layers[table]
        if cast_away := [name for name in node.names if fold(name) not in columns]:
            raise Refusal(f"{table} stores {cast_away[0]} in another type than its query gives")
        block, pairs = self.block(root), zip(node.names, node.columns, strict=True)
        return replace(block, values={column: block.values[columns[fold(name)]] for name, column in pairs})


def _inlined(expression: Expr, values: Mapping[Column, Expr]) -> Expr:
    inlined = expression.substitute(values)
    if next(itertools.islice(inlined.walk(), _MOST_PARTS, None), None):
        raise Refusal("an expression is too large to compare")
    return normalized(inlined)


def _conditions(conditions: Iterable[Expr], values: Mapping[Column, Expr]) -> set[Expr]:
    return {part for condition in conditions for part in conjuncts(_inlined(condition, values))}


def _computing(block: Block, node: op.Computing) -> Block:
    values = dict(block.values)
    for binding in node.computed:
        value = _inlined(binding.value, block.values)
        # A literal takes the type that its place needs, which a column does not.
        values[binding.column] = cast(value, binding.column.type) if isinstance(value, Literal) else value
    return replace(block, values=values)


def _filtered(block: Block, conditions: Iterable[Expr]) -> Block:
    """A condition on the keys of groups is one on their rows."""
    parts = _conditions(conditions, block.values)
    if block.keys is None:
        return replace(block, rows=block.rows.where(parts))
    on_rows = {part for part in parts if block.keys and not block.inexact_keys and not has_total(part)}
    return replace(block, rows=block.rows.where(on_rows), having=block.having | parts - on_rows)


def _joined(left: Block, right: Block, node: op.Join) -> Block:
    if left.keys is not None or right.keys is not None:
        raise Refusal("its query joins the result of an aggregate")
    values = {**left.values, **right.values}
    first, second = left.rows, right.rows.where(_conditions(node.conditions, values))
    if node.kind == "inner":
        rows = Rows(first.scans | second.scans, first.outer_joins | second.outer_joins, first.conditions)
        return Block(rows.where(second.conditions), values)
    for column, value in right.values.items():
        # Without a partner it is NULL, which the same expression above the join need not be.
        if not isinstance(value, Column):
            values[column] = Call("if_matched", (value, *sorted(second.scans, key=str)))
    return Block(replace(first, outer_joins=first.outer_joins | {(node.kind, second)}), values)


def _grouped(block: Block, node: op.Aggregate) -> Block:
    keys = {block.values[key]: key.type for key in node.keys}
    if block.keys is not None and (not block.keys or block.having or block.inexact_keys or any(map(has_total, keys))):
        raise Refusal("its query aggregates the result of an aggregate")
    values = dict(block.values)
    for binding in node.computed:
        call = _inlined(binding.value, block.values)
        assert isinstance(call, Call)
        total = Total(call, binding.column.type)
        values[binding.column] = _of_groups(total, block.keys, bool(keys)) if block.keys else total
    return Block(block.rows, values, keys)


def _of_groups(total: Total, groups: Iterable[Expr], has_keys: bool) -> Expr:
    """A sum of sums is the sum over their rows. A sum of no counts is NULL, though, and not 0."""
    call = total.call
    inner = total_in(call.args[0]) if call == Call(call.name, call.args[:1]) and call.args else None
    is_plain = inner and not inner.call.distinct and not inner.call.args[1:]
    if inner and is_plain and ROLLUPS.get(inner.call.name) == call.name and (has_keys or inner.call.name != "count"):
        return inner if inner.type == total.type else cast(inner, total.type)
    return Total(Call("of_groups", (call, *sorted(groups, key=str))), total.type)
