"""Scalar expressions.

The planner needs to see columns, conjunctions, comparisons, calls and subqueries. Everything else is a
`Form`: the engine's own text with holes in it, so no expression is ever translated.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import Any, Self

from dynamic_tables.errors import Unsupported
from dynamic_tables.names import literal, quote


class Tree:
    """A frozen dataclass whose fields may hold expressions, or tuples of them."""

    def children(self) -> Iterator[Expr]:
        for name in _field_names(type(self)):
            value = getattr(self, name)
            if isinstance(value, Expr):
                yield value
            elif _holds_expressions(value):
                yield from value

    def map(self, change: Callable[[Expr], Expr]) -> Self:
        """A copy in which `change` has been applied to each child."""
        changed: dict[str, Any] = {}
        for name in _field_names(type(self)):
            value = getattr(self, name)
            if isinstance(value, Expr):
                changed[name] = change(value)
            elif _holds_expressions(value):
                changed[name] = tuple([change(item) for item in value])
        return replace(self, **changed) if changed else self  # type: ignore[type-var]


_field_names: Callable[[Any], tuple[str, ...]] = cache(lambda kind: tuple(f.name for f in fields(kind)))


def _holds_expressions(value: object) -> bool:
    return isinstance(value, tuple) and bool(value) and isinstance(value[0], Expr)


class Expr(Tree):
    def __str__(self) -> str:
        raise Unsupported(f"{type(self).__name__.lower()} is in a place where it cannot be planned")

    def walk(self) -> Iterator[Expr]:
        pending: list[Expr] = [self]
        while pending:
            expression = pending.pop()
            yield expression
            pending += reversed(list(expression.children()))

    @cached_property
    def uses(self) -> frozenset[Column]:
        return used_by(self.children())

    def substitute(self, replacements: Mapping[Any, Expr]) -> Expr:
        """Replaces columns."""
        if replacements.keys().isdisjoint(self.uses):
            return self
        return replacements[self] if isinstance(self, Column) else self.map(lambda e: e.substitute(replacements))


@dataclass(frozen=True)
class Column(Expr):
    """A resolved column. Its name is generated, and no other column beside it has the same."""

    name: str
    type: str

    def __str__(self) -> str:
        return self.name

    def __hash__(self) -> int:
        return hash(self.name)

    @cached_property
    def uses(self) -> frozenset[Column]:
        return frozenset([self])


@dataclass(frozen=True)
class Parameter(Expr):
    """Of a lambda."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Literal(Expr):
    text: str
    is_string: bool = False

    def __str__(self) -> str:
        if self.is_string:
            return f"({literal(self.text)})" if "\0" in self.text else literal(self.text)
        return f"({self.text})" if self.text.startswith("-") else self.text

    @property
    def integer(self) -> int | None:
        return int(self.text) if not self.is_string and self.text.isdigit() else None


@dataclass(frozen=True)
class Op(Expr):
    """An infix operator."""

    symbol: str
    args: tuple[Expr, ...]

    def __str__(self) -> str:
        return "(" + f" {self.symbol} ".join([str(arg) for arg in self.args]) + ")"


@dataclass(frozen=True)
class Form(Expr):
    """SQL text with an expression between each two pieces."""

    pieces: tuple[str, ...]
    args: tuple[Expr, ...]

    def __str__(self) -> str:
        return self.pieces[0] + "".join([f"{a}{p}" for a, p in zip(self.args, self.pieces[1:], strict=True)])


@dataclass(frozen=True)
class Row(Expr):
    values: tuple[Expr, ...]

    def __str__(self) -> str:
        return listed(self.values)


@dataclass(frozen=True)
class Sort(Expr):
    value: Expr
    direction: str = ""
    """What follows the value, such as ' DESC NULLS LAST'."""

    def __str__(self) -> str:
        return f"{self.value}{self.direction}"


@dataclass(frozen=True)
class Over(Expr):
    partition: tuple[Expr, ...] = ()
    order: tuple[Expr, ...] = ()
    frame: Expr | None = None

    def __str__(self) -> str:
        clauses = [
            f"PARTITION BY {listed(self.partition)}" if self.partition else "",
            f"ORDER BY {listed(self.order)}" if self.order else "",
            str(self.frame or ""),
        ]
        return f"OVER ({' '.join(filter(None, clauses))})"


@dataclass(frozen=True)
class Labelled(Expr):
    """A named argument."""

    label: str
    value: Expr

    def __str__(self) -> str:
        return f"{quote(self.label)} := {self.value}"


@dataclass(frozen=True)
class Call(Expr):
    name: str
    """In lower case. `count` without arguments is count(*)."""
    args: tuple[Expr, ...] = ()
    distinct: bool = False
    order: tuple[Expr, ...] = ()
    filter: Expr | None = None
    over: Over | None = None
    nulls: str = ""
    """' IGNORE NULLS' or ' RESPECT NULLS'."""
    qualifier: tuple[str, ...] = ()
    suffix: str = ""
    """As `nulls`, for an engine that writes it after the bracket."""

    def __str__(self) -> str:
        inside = "DISTINCT " * self.distinct + (listed(self.args) or "*" * (self.name == "count"))
        if self.order:
            inside += f" ORDER BY {listed(self.order)}"
        plain = self.name.isidentifier() and self.name not in _KEYWORD_FUNCTIONS
        name = ".".join([*map(quote, self.qualifier), self.name if plain else quote(self.name)])
        text = f"{name}({inside}{self.nulls}){self.suffix}"
        if self.filter:
            text += f" FILTER (WHERE {self.filter})"
        return f"{text} {self.over}" if self.over else text


_KEYWORD_FUNCTIONS = {"position", "overlay", "current_date", "current_time", "current_timestamp"}


@dataclass(frozen=True)
class Binding(Expr):
    """A column, and the expression that fills it."""

    column: Column
    value: Expr

    def __str__(self) -> str:
        return f"{self.value} AS {self.column}"


TRUE, FALSE, NULL = Literal("TRUE"), Literal("FALSE"), Literal("NULL")
NULL_SAFE = "IS NOT DISTINCT FROM"


def form(template: str, *args: Expr) -> Form:
    """`template` is our own text, never a user's, with {} for each argument."""
    return Form(tuple(template.split("{}")), args)


def cast(value: Expr, type_: str) -> Expr:
    # UNKNOWN is the type of a bare NULL on Trino, which has no cast to it.
    if type_ == "UNKNOWN" or (isinstance(value, Column) and value.type == type_):
        return value
    return Form(("CAST(", f" AS {type_})"), (value,))


def listed(items: Iterable[object]) -> str:
    return ", ".join([str(item) for item in items])


def used_by(expressions: Iterable[Expr]) -> frozenset[Column]:
    return frozenset().union(*[expression.uses for expression in expressions])


def in_order(columns: Iterable[Column]) -> tuple[Column, ...]:
    """A set of columns in the order of their creation, so that plans repeat exactly."""
    return tuple(sorted(columns, key=lambda column: int(column.name.rpartition("_")[2])))


def conjuncts(predicate: Expr | None) -> list[Expr]:
    if isinstance(predicate, Op) and predicate.symbol == "AND":
        return [part for arg in predicate.args for part in conjuncts(arg)]
    return [] if predicate is None or predicate == TRUE else [predicate]


def all_of(conditions: Iterable[Expr]) -> Expr:
    parts = tuple(conditions)
    return Op("AND", parts) if len(parts) > 1 else parts[0] if parts else TRUE
