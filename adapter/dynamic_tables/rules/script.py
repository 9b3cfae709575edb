"""The statements of one refresh: named steps, run as they are written."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from dynamic_tables.names import slug
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.plan.inspector import Inspector
    from dynamic_tables.rules.dialect import Dialect

_STEP_NAME = re.compile(r"\bs\d+_[a-z0-9_]+")
_LINE = 90


class Executor(Protocol):
    """What a script needs of an engine."""

    dialect: Dialect
    step_numbers: Iterator[int]

    @property
    def inspector(self) -> Inspector: ...

    def execute(self, sql: str) -> int:
        """Returns the number of rows written. Raises EngineError."""

    def fetch(self, sql: str) -> list[tuple[Any, ...]]: ...

    def scratch(self, name: str, query: str) -> tuple[str, str]:
        """A name for a table that lasts until the round ends, and the statement that fills it."""

    def internal(self, name: str) -> str:
        """The SQL for one of our own lasting tables."""


@dataclass(frozen=True)
class Table:
    name: str
    rows: int


@dataclass(frozen=True)
class TableHints:
    """What is known of a stored table, which lets a dialect find rows in it faster."""

    rows: int | None = None
    order: tuple[str, ...] = ()
    distinct: bool = False
    """No two of its rows are identical."""


def select(items: Iterable[object], source: str, where: object = "", group_by: Iterable[object] = ()) -> str:
    """A formatted SELECT. One with no items still has its rows."""
    texts = [str(item) for item in items] or ["1 AS _row"]
    head = f"SELECT {listed(texts)}"
    clauses = [head if len(head) <= _LINE else "SELECT\n  " + ",\n  ".join(texts), f"FROM {source}"]
    clauses += [f"WHERE {where}"] if where else []
    clauses += [f"GROUP BY {keys}"] if (keys := listed(group_by)) else []
    return "\n".join(clauses)


def union_all(queries: Iterable[str]) -> str:
    return "\nUNION ALL\n".join(queries)


class Script:
    def __init__(self, executor: Executor, numbers: Iterator[int] | None = None) -> None:
        self.executor = executor
        self.hints: dict[str, TableHints] = {}
        self._numbers = numbers or executor.step_numbers
        self._views: dict[str, tuple[int, str]] = {}

    def view(self, hint: str, query: str) -> str:
        """Names a query without running it. It becomes a CTE of each statement that reads it."""
        name = self._name(hint)
        self._views[name] = (len(self._views), query)
        return name

    def table(self, hint: str, query: str) -> Table:
        """Runs a query now, and keeps its rows until the round ends."""
        name, statement = self.executor.scratch(self._name(hint), self.complete(query))
        return Table(name, self.write(statement))

    def gather(self, hint: str, query: str) -> str:
        """Rows that a later step uses as keys. As a table, they tell the optimizer their true number."""
        return self.table(hint, query).name

    def complete(self, query: str) -> str:
        """The query, with the views that it needs."""
        needed: set[str] = set()
        pending = [query]
        while pending:
            names = {name for name in _STEP_NAME.findall(pending.pop()) if name in self._views} - needed
            needed |= names
            pending += [self._views[name][1] for name in names]
        ctes = [
            f"{name} AS (\n{_indented(self._views[name][1])}\n)" for name in sorted(needed, key=self._views.__getitem__)
        ]
        return f"WITH {listed(ctes)}\n{query}" if ctes else query

    def write(self, statement: str, expected: int | None = None) -> int:
        """Runs a statement, and returns the number of rows that it wrote. A rehearsal returns `expected`."""
        return self.executor.execute(statement)

    def row(self, query: str) -> tuple[Any, ...] | None:
        """The first row of a query that only guides what happens next. A rehearsal has none."""
        return self.executor.fetch(self.complete(query))[0]

    def _name(self, hint: str) -> str:
        return f"s{next(self._numbers)}_{slug(hint, 40)}"


class Rehearsal(Script):
    """Collects the statements that would run if every step had rows."""

    def __init__(self, executor: Executor) -> None:
        super().__init__(executor, itertools.count(1))
        self.statements: list[str] = []

    def write(self, statement: str, expected: int | None = None) -> int:
        self.statements.append(statement)
        return 1 if expected is None else expected

    def row(self, query: str) -> None:
        return None

    def __str__(self) -> str:
        return "\n\n".join(f"{statement};" for statement in self.statements)


def _indented(query: str) -> str:
    # A line break within a string or a quoted name is part of it, and must not gain spaces.
    spans_lines = any("\n" in quoted for quoted in re.findall(r"'[^']*'|\"[^\"]*\"", query))
    return query if spans_lines else "  " + query.replace("\n", "\n  ")
