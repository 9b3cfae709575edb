"""The statements of one refresh: named steps, run as they are written.

A `purpose` says in a sentence what a statement is for. `explain` shows it, and the engine never sees it.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from dynamic_tables.formatting import LINE_WIDTH, sql_comment
from dynamic_tables.names import slug
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.plan.inspector import Inspector
    from dynamic_tables.rules.dialect import Dialect
    from dynamic_tables.tracing import Trace

_STEP_NAME = re.compile(r"\bs\d+_[a-z0-9_]+")
# Leaves room for the indent, or the name, of a step.
_LINE = LINE_WIDTH - 10


class Executor(Protocol):
    """What a script needs of an engine."""

    dialect: Dialect
    step_numbers: Iterator[int]
    trace: Trace

    @property
    def inspector(self) -> Inspector: ...

    def execute(self, sql: str) -> int:
        """Returns the number of rows written. Raises EngineError."""

    def fetch(self, sql: str) -> list[tuple[Any, ...]]: ...

    def scratch(self, name: str, query: str) -> tuple[str, str]:
        """A name for a table that lasts until the round ends, and the statement that fills it."""

    def would_hide(self, name: str) -> bool:
        """Whether a step of that name could be read in place of one of the user's tables or views."""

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
    keys: tuple[str, ...] = ()
    """Columns in which few rows agree, so that a look-up gains nothing from testing others."""


def select(items: Iterable[object], source: str, where: object = "", group_by: Iterable[object] = ()) -> str:
    """A formatted SELECT. One with no items still has its rows."""
    texts = [str(item) for item in items] or ["1 AS _row"]
    head = f"SELECT {listed(texts)}"
    clauses = [head if len(head) <= _LINE else "SELECT\n  " + ",\n  ".join(texts), f"FROM {source}"]
    clauses += [f"WHERE {where}"] if where else []
    clauses += [f"GROUP BY {keys}"] if (keys := listed(group_by)) else []
    line = " ".join(clauses)
    return line if _fits(line, _LINE) else "\n".join(clauses)


def subquery(query: str) -> str:
    return f"(\n{_indented(query)}\n)" if "\n" in query else f"({query})"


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

    def table(self, hint: str, query: str, purpose: str = "") -> Table:
        """Runs a query now, and keeps its rows until the round ends."""
        name, statement = self.executor.scratch(self._name(hint), self.complete(query))
        return Table(name, self.write(statement, purpose=purpose or f"Keep the step '{hint}' for those that follow."))

    def gather(self, hint: str, query: str, purpose: str = "") -> str:
        """Rows that a later step uses as keys. As a table, they tell the optimizer their true number."""
        return self.table(hint, query, purpose).name

    def complete(self, query: str) -> str:
        """The query, with the views that it needs."""
        needed: set[str] = set()
        pending = [query]
        while pending:
            names = {name for name in _STEP_NAME.findall(pending.pop()) if name in self._views} - needed
            needed |= names
            pending += [self._views[name][1] for name in names]
        ctes = [_cte(name, self._views[name][1]) for name in sorted(needed, key=self._views.__getitem__)]
        return "WITH " + ",\n".join(ctes) + f"\n{query}" if ctes else query

    def query_of(self, relation: str) -> str:
        """A complete query for a relation's rows."""
        return self.complete(self._views[relation][1] if relation in self._views else select(["*"], relation))

    def write(self, statement: str, expected: int | None = None, purpose: str = "") -> int:
        """Runs a statement, and returns the number of rows that it wrote. A rehearsal returns `expected`."""
        with self.executor.trace.purpose(purpose):
            return self.executor.execute(statement)

    def row(self, query: str, purpose: str = "") -> tuple[Any, ...] | None:
        """The first row of a query that only guides what happens next. A rehearsal has none."""
        with self.executor.trace.purpose(purpose):
            return self.executor.fetch(self.complete(query))[0]

    def _name(self, hint: str) -> str:
        names = (f"s{number}_{slug(hint, 40)}" for number in self._numbers)
        return next(itertools.filterfalse(self.executor.would_hide, names))


class Rehearsal(Script):
    """Collects the statements that would run if every step had rows."""

    def __init__(self, executor: Executor) -> None:
        super().__init__(executor, itertools.count(1))
        self._statements: list[str] = []

    def write(self, statement: str, expected: int | None = None, purpose: str = "") -> int:
        self._note(statement, purpose or "Write to a stored table.")
        return 1 if expected is None else expected

    def row(self, query: str, purpose: str = "") -> None:
        self._note(self.complete(query), purpose or "Decide how to go on.")

    def __str__(self) -> str:
        return "\n\n".join(self._statements)

    def _note(self, statement: str, purpose: str) -> None:
        self._statements.append(f"{sql_comment(purpose)}\n{statement};")


def _fits(text: str, width: int) -> bool:
    return len(text) <= width and "\n" not in text


def _cte(name: str, query: str) -> str:
    line = f"{name} AS ({query})"
    return line if _fits(line, LINE_WIDTH - len("WITH ,")) else f"{name} AS (\n{_indented(query)}\n)"


def _indented(query: str) -> str:
    # A line break within a string or a quoted name is part of it, and must not gain spaces.
    spans_lines = any("\n" in quoted for quoted in re.findall(r"'[^']*'|\"[^\"]*\"", query))
    return query if spans_lines else "  " + query.replace("\n", "\n  ")
