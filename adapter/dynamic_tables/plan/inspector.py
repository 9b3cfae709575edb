"""What the planner asks of an engine. Names and types come from here, never from a guess."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

from dynamic_tables.names import TableName, digest
from dynamic_tables.syntax.expressions import Call, Expr
from dynamic_tables.syntax.queries import Parts, Query

Described = list[tuple[str, str]]


class FunctionKind(Enum):
    SCALAR = auto()
    AGGREGATE = auto()
    UNNEST = auto()
    CLOCK = auto()
    VOLATILE = auto()
    MACRO = auto()
    """A macro that hides a table or one of the kinds above, and must be expanded."""


@dataclass(frozen=True)
class Found:
    name: TableName
    fingerprint: str
    """Changes whenever the relation's definition does."""
    view_sql: str | None = None
    collations: str = ""


@dataclass(frozen=True)
class Macro:
    parameters: tuple[tuple[str, str | None], ...]
    """Each parameter's name, and its type if it has one."""
    body: Expr | Query
    defaults: tuple[tuple[str, Expr], ...] = ()


@dataclass(frozen=True)
class Dependency:
    """A name that a plan resolved. When it resolves to something else, the table is planned again."""

    parts: Parts
    fingerprint: str
    inside: TableName | None = None
    """The view in which the name stands."""
    arguments: int | None = None
    """For a macro: the number of arguments of the call."""
    external: str = ""
    """For files: the FROM item that reads them."""

    def holds(self, inspector: Inspector) -> bool:
        if self.external:
            return self.fingerprint == digest(repr(inspector.describe_external(self.external)))
        if self.arguments is not None:
            return self.fingerprint == inspector.macro_fingerprint(self.parts[0], self.arguments)
        found = inspector.find(self.parts, self.inside)
        return found is not None and found.fingerprint == self.fingerprint


class Inspector(Protocol):
    def parse(self, sql: str) -> Query: ...

    def describe(self, sql: str) -> Described:
        """The names and types of a query's columns. Raises EngineError if it does not bind."""

    def describe_external(self, relation: str) -> Described:
        """The columns of files, or of another FROM item from outside the database. Asked once a round."""

    def value(self, sql: str) -> Any:
        """The first value of a query."""

    def find(self, parts: Parts, inside: TableName | None = None) -> Found | None: ...

    def built_in_kind(self, parts: Parts, arguments: int) -> FunctionKind | None:
        """Quicker than `function_kind`. None unless the name is sure to mean one of the engine's own functions."""

    def built_in(self, function: str) -> str:
        """The name by which the planner itself can call one of the engine's own functions."""

    def function_kind(self, call: Call) -> FunctionKind: ...

    def required_arguments(self, call: Call) -> tuple[Expr, ...]:
        """An aggregate that picks a row skips those in which one of these is NULL."""

    def keyword_value(self, name: str) -> Expr | None:
        """What a bare word such as current_date means where it is not a column."""

    def macro(self, call: Call, table: bool = False) -> Macro | None: ...

    def macro_fingerprint(self, name: str, arguments: int) -> str | None:
        """None for the engine's own functions. It covers any other that can change, not only macros."""

    def local_macros(self, view: Found) -> list[str]:
        """Those that the view calls, even through other macros, by a name that means another function outside it."""

    def is_pure_table_function(self, name: str) -> bool:
        """Whether its rows follow from its arguments alone."""

    def has_default_collation(self) -> bool: ...

    def allows_many_scalar_rows(self) -> bool:
        """Whether a subquery that stands for one value may have several rows, of which any counts."""

    def takes_cheaper_plans(self) -> bool:
        """Whether it gets the passes that only save work: for windows without PARTITION BY, and around joins."""

    def failure(self, message: str) -> Expr:
        """An expression that raises an error."""

    def series(self, length: Expr) -> Expr:
        """A table function of one BIGINT column and `length` rows."""
