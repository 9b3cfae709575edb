"""What a dynamic table holds, as a block, and which of its columns has each value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from dynamic_tables.names import TableName, quote
from dynamic_tables.plan.binder.marks import transform
from dynamic_tables.plan.types import equal_means_same
from dynamic_tables.server.query_rewrite.blocks import Block, Layer, block_of
from dynamic_tables.server.query_rewrite.expressions import Total, has_total, normalized, total_in
from dynamic_tables.server.query_rewrite.refusal import Refusal
from dynamic_tables.syntax.expressions import Call, Column, Expr, Literal, Op, cast, used_by

Stored = Mapping[Expr, Expr]


class Summary:
    def __init__(self, name: TableName, layers: Mapping[TableName, Layer]) -> None:
        """`layers` has the table itself, and the dynamic tables that are to be seen through."""
        root, columns = layers[name]
        whole = block_of(root, layers)
        self.source = f"{name.sql} AS stored"
        self.equal_columns = equal_columns(whole.rows.conditions)
        self.block = block = self.in_its_terms(whole)
        self.values: dict[Expr, Expr] = {}
        for column_name, column in columns.items():
            value, stored = block.values[column], Literal(f"stored.{quote(column_name)}")
            if value.uses or has_total(value):
                self.values[value] = stored
            if total := total_in(value):
                self.values.setdefault(total, cast(stored, total.type))
        self.totals: dict[Call, Expr] = {
            value.call: stored for value, stored in self.values.items() if isinstance(value, Total)
        }
        self.row_values: Stored = {
            value: stored
            for value, stored in self.values.items()
            if not has_total(value) and block.inexact_keys.isdisjoint(value.walk())
        }
        """Those that are the same for every row of a group."""
        self.source_columns = columns_in(block)

    def in_its_terms(self, block: Block) -> Block:
        """With one name for the columns that the table's joins make equal, and without those equalities."""
        block = block.map(lambda value: normalized(value.substitute(self.equal_columns)))
        implied = {Op("=", (column, column)) for column in self.equal_columns.values()}
        return replace(block, rows=replace(block.rows, conditions=block.rows.conditions - implied))


def equal_columns(conditions: Iterable[Expr]) -> dict[Column, Column]:
    """For each column that is the same as others, the first of them by name."""
    groups: list[set[Column]] = []
    for condition in conditions:
        match condition:
            case Op("=", (Column() as a, Column() as b)) if a.type == b.type and equal_means_same(a.type, False):
                linked = [group for group in groups if group & {a, b}]
                groups = [*(group for group in groups if group not in linked), {a, b}.union(*linked)]
    return {column: min(group, key=str) for group in groups for column in group}


def columns_in(block: Block) -> frozenset[Column]:
    return used_by([*block.rows.conditions, *block.values.values(), *(block.keys or ()), *block.having])


def expressed(expression: Expr, stored: Stored) -> Expr:
    """Computed from what is stored."""

    def replacement(part: Expr) -> Expr | None:
        if part not in stored and isinstance(part, Column | Total):
            raise Refusal(f"it does not keep {part}")
        return stored.get(part)

    return transform(expression, replacement)
