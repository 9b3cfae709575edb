"""Makes columns and the simple operators, asking the engine for every type."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from dynamic_tables.errors import EngineError, Unsupported
from dynamic_tables.names import slug
from dynamic_tables.plan.inspector import Described, Inspector
from dynamic_tables.plan.operators import Aggregate, Columns, Operator, Project, UnionAll, Values, Window
from dynamic_tables.syntax.expressions import (
    NULL,
    Binding,
    Call,
    Column,
    Expr,
    Literal,
    Over,
    Row,
    cast,
    in_order,
    listed,
    used_by,
)


def unique(columns: Iterable[Column]) -> Columns:
    return tuple(dict.fromkeys(columns))


def stem(expression: Expr) -> str:
    """A word for what an expression holds."""
    if isinstance(expression, Column):
        return expression.name.rpartition("_")[0]
    words = [expression.name] if isinstance(expression, Call) else []
    return "_".join(words + [stem(column) for column in in_order(expression.uses)[:1]])


def project(node: Operator, computed: Sequence[Binding]) -> Operator:
    if not computed:
        return node
    return Project(inputs=(node,), computed=tuple(computed), columns=(*node.columns, *(b.column for b in computed)))


def narrow(node: Operator, columns: Iterable[Column]) -> Operator:
    return Project(inputs=(node,), columns=unique(columns))


def aggregate(node: Operator, keys: Iterable[Column], computed: Sequence[Binding] = ()) -> Aggregate:
    keys = unique(keys)
    return Aggregate(
        inputs=(node,), keys=keys, computed=tuple(computed), columns=(*keys, *(b.column for b in computed))
    )


def window(node: Operator, keys: Iterable[Column], computed: Sequence[Binding], reason: str = "") -> Operator:
    columns = (*node.columns, *(binding.column for binding in computed))
    return Window(inputs=(node,), keys=unique(keys), computed=tuple(computed), columns=columns, reason=reason)


def unpartitioned_reason(calls: Iterable[Call]) -> str:
    names = ", ".join(dict.fromkeys(f"{call.name}()" for call in calls))
    return f"the window of {names} has no PARTITION BY, so one row can change all"


class Builder:
    def __init__(self, inspector: Inspector) -> None:
        self.inspector = inspector
        self.collated = inspector.has_default_collation()
        """Whether a collation is in play, so that equal text may differ."""
        self._numbers = itertools.count(1)

    def may_be_collated(self, column: Column) -> bool:
        return self.collated and "VARCHAR" in column.type

    def serial(self) -> int:
        return next(self._numbers)

    def column(self, hint: str, type_: str) -> Column:
        return Column(f"{slug(hint)}_{self.serial()}", type_)

    def columns(self, described: Described) -> Columns:
        return tuple(self.column(name, type_) for name, type_ in described)

    def describe(self, sql: str) -> Described:
        try:
            return self.inspector.describe(sql)
        except EngineError as error:
            raise Unsupported(f"a part of it does not bind on its own ({error})") from None

    def sample_row(self, expressions: Iterable[Expr]) -> str:
        """A FROM item with a NULL of the right type for each column that the expressions use."""
        nulls = [Binding(column, cast(NULL, column.type)) for column in in_order(used_by(expressions))]
        return f"(SELECT {listed(nulls) or '1 AS one'}) AS typed"

    def bindings(self, expressions: Sequence[Expr], hints: Sequence[str] = ()) -> list[Binding]:
        """A new column for each expression."""
        unknown = [expression for expression in expressions if not isinstance(expression, Column)]
        described = self.describe(f"SELECT {listed(unknown)} FROM {self.sample_row(unknown)}") if unknown else []
        if len(described) != len(unknown):
            raise Unsupported("an expression expands to several columns")
        types = (type_ for _, type_ in described)
        return [
            Binding(
                self.column(hint or stem(value), value.type if isinstance(value, Column) else next(types)),
                value,
            )
            for value, hint in itertools.zip_longest(expressions, hints, fillvalue="")
            if isinstance(value, Expr)
        ]

    def compute(self, node: Operator, values: Sequence[Expr], hints: Sequence[str] = ()) -> tuple[Operator, Columns]:
        """`node`, extended so that it has a column for each value; and those columns."""
        wanted = {v: str(hint) for v, hint in itertools.zip_longest(values, hints, fillvalue="") if isinstance(v, Expr)}
        missing = [value for value in wanted if value not in node.offered]
        computed = self.bindings(missing, [wanted[value] for value in missing])
        columns = {value: value for value in values if isinstance(value, Column)} | {
            b.value: b.column for b in computed
        }
        return project(node, computed), tuple(columns[value] for value in values)

    def rename(self, node: Operator, columns: Iterable[Column]) -> tuple[Operator, dict[Column, Column]]:
        """Only `columns`, under new names, so that the node can be joined to itself."""
        renamed = {column: self.column(stem(column), column.type) for column in unique(columns)}
        computed = tuple(Binding(new, old) for old, new in renamed.items())
        return Project(inputs=(node,), computed=computed, columns=tuple(renamed.values())), renamed

    def union(self, arms: Sequence[tuple[Operator, Sequence[Expr]]], columns: Columns) -> Operator:
        """Each arm's values are cast to the types of `columns`."""
        inputs, rows = [], []
        for node, values in arms:
            typed = [cast(value, column.type) for value, column in zip(values, columns, strict=True)]
            computed = {
                value: Binding(self.column(stem(column), column.type), value)
                for value, column in zip(typed, columns, strict=True)
                if value not in node.offered
            }
            inputs.append(project(node, list(computed.values())))
            rows.append(Row(tuple(computed[value].column if value in computed else value for value in typed)))
        return UnionAll(inputs=tuple(inputs), arms=tuple(rows), columns=columns)

    def numbered(
        self, node: Operator, keys: Columns, order: Iterable[Expr], reason: str = ""
    ) -> tuple[Operator, Column]:
        """Numbers the rows of each key from 1."""
        place = self.column("place", "BIGINT")
        numbering = Binding(place, Call("row_number", over=Over(keys, tuple(order))))
        return window(node, keys, [numbering], reason), place

    def one_row(self) -> Operator:
        return Values(rows=(Row((Literal("1"),)),), produced=(self.column("one", "INTEGER"),), columns=())
