"""Queries as they were written, before any name is resolved. Each engine has a reader that makes these."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from dynamic_tables.errors import Unsupported
from dynamic_tables.names import quote
from dynamic_tables.syntax.expressions import Call, Expr, Form, Sort

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Name(Expr):
    parts: Parts


def field_of(struct: Expr, name: str) -> Expr:
    return Form(("(", f").{quote(name)}"), (struct,))


@dataclass(frozen=True)
class Position(Expr):
    """#1: a column of the FROM clause, by number."""

    number: int


@dataclass(frozen=True)
class Lambda(Expr):
    parameters: Parts
    body: Expr
    template: str = "(lambda {parameters}: {{}})"


@dataclass(frozen=True)
class Star(Expr):
    table: str = ""
    exclude: tuple[Parts, ...] = ()
    replace: tuple[tuple[str, Expr], ...] = ()
    rename: tuple[tuple[Parts, str], ...] = ()
    is_columns: bool = False
    """Written as COLUMNS(...), which repeats the expression around it."""
    selector: Expr | None = None


@dataclass(frozen=True)
class Unpack(Expr):
    """*COLUMNS(...): the columns become arguments of the call around it."""

    value: Expr


@dataclass(frozen=True)
class Subquery(Expr):
    kind: str
    """scalar, exists or any. `x op ALL q` is read as NOT (x negated-op ANY q)."""
    query: Query
    operand: Expr | None = None
    comparison: str = "="


@dataclass(frozen=True)
class Item:
    value: Expr
    alias: str = ""
    label: str = ""
    """The name that the engine gives the column when it has no alias."""


@dataclass(frozen=True, kw_only=True)
class Aliased:
    alias: str = ""
    column_aliases: Parts = ()


@dataclass(frozen=True)
class TableRef(Aliased):
    parts: Parts


@dataclass(frozen=True)
class DerivedRef(Aliased):
    query: Query


@dataclass(frozen=True)
class FunctionRef(Aliased):
    call: Call
    ordinality: bool = False


@dataclass(frozen=True)
class ValuesRef(Aliased):
    rows: tuple[tuple[Expr, ...], ...]


@dataclass(frozen=True)
class JoinRef:
    kind: str
    """inner, left, right, full, semi or anti."""
    left: From
    right: From
    on: Expr | None = None
    using: Parts = ()
    natural: bool = False
    asof: bool = False


@dataclass(frozen=True)
class PivotOn:
    values: tuple[Expr, ...]
    entries: tuple[Item, ...]


@dataclass(frozen=True)
class PivotRef(Aliased):
    source: From
    on: tuple[PivotOn, ...]
    aggregates: tuple[Item, ...]
    groups: Parts


@dataclass(frozen=True)
class UnpivotRef(Aliased):
    source: From
    name_column: str
    value_columns: Parts
    entries: tuple[Item, ...]
    include_nulls: bool


From = TableRef | DerivedRef | FunctionRef | ValuesRef | JoinRef | PivotRef | UnpivotRef


@dataclass(frozen=True)
class Select:
    items: tuple[Item, ...]
    source: From | None = None
    where: Expr | None = None
    groups: tuple[Expr, ...] = ()
    grouping_sets: tuple[tuple[int, ...], ...] = ()
    """Positions in `groups`. A plain GROUP BY is one set of them all."""
    group_all: bool = False
    having: Expr | None = None
    qualify: Expr | None = None


@dataclass(frozen=True)
class SetOperation:
    kind: str
    """union, intersect or except."""
    arms: tuple[Query, ...]
    all: bool = False
    by_name: bool = False


@dataclass(frozen=True)
class Unreadable:
    reason: str


@dataclass(frozen=True)
class Cte:
    name: str
    query: Query
    column_aliases: Parts = ()


class Verbatim(Protocol):
    """A query's own text, for running it as it is."""

    def tables(self) -> list[Parts]:
        """The names that it reads and does not itself define."""

    def calls(self) -> list[Call]:
        """The functions that it calls, each with placeholders for its arguments."""

    def table_functions(self) -> list[str]: ...

    def sql(self, tables: Mapping[Parts, str]) -> str:
        """Its text, with each of `tables()` read from another name."""


class OnlyAsWritten(Unsupported):
    """A text has no tree. `stand_in` is another query that reads and calls the same things."""

    def __init__(self, reason: str, stand_in: Verbatim | None) -> None:
        super().__init__(reason)
        self.stand_in = stand_in


@dataclass(frozen=True, eq=False)
class Query:
    body: Select | SetOperation | Unreadable
    verbatim: Verbatim | None = None
    ctes: tuple[Cte, ...] = ()
    distinct: bool = False
    distinct_on: tuple[Expr, ...] = ()
    order: tuple[Sort, ...] = ()
    limit: Expr | None = None
    offset: Expr | None = None
