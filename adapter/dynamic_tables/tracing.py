"""Records the statements that sessions run, and what each is for."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from typing import Literal, TypeVar

from dynamic_tables.results import Statement

T = TypeVar("T")
Phase = Literal["setup", "catalog", "plan", "check", "capture", "merge", "rebuild", "test", "maintain", "commit"]

_PURPOSES: dict[Phase, str] = {
    "setup": "Prepare the connection, the transaction or the table's settings.",
    "catalog": "Read the catalog: definitions, cursors and progress.",
    "plan": "Check that the query's names and types are those that were planned.",
    "check": "Check that nobody else has written to the table.",
    "capture": "Find what changed in the sources.",
    "merge": "Apply the changes.",
    "rebuild": "Compute the table again from its query.",
    "test": "Prepare the model's data tests.",
    "maintain": "Keep the table's layout, and expire idle state.",
    "commit": "Store the cursors, the progress and the history, and end the round.",
}
_NOTHING = nullcontext()


class Trace:
    """That of an ordinary session, which records nothing."""

    def run(self, sql: str, execute: Callable[[], T], count: Callable[[T], int | None]) -> T:
        """`count` tells from the result how many rows the statement wrote or returned."""
        return execute()

    def phase(self, phase: Phase, purpose: str = "") -> AbstractContextManager[None]:
        """Surrounds a part of a refresh. Its purpose stands for the statements that have none of their own."""
        return _NOTHING

    def purpose(self, purpose: str) -> AbstractContextManager[None]:
        return _NOTHING

    def attempt(self, table: object = None) -> AbstractContextManager[None]:
        """Surrounds work, on one table or on a round, that an error rolls back."""
        return _NOTHING


class Recording(Trace):
    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self._labels = Statement(None, "setup", _PURPOSES["setup"], sql="")

    def run(self, sql: str, execute: Callable[[], T], count: Callable[[T], int | None]) -> T:
        # It takes its place first, since another statement may run while this one waits to start.
        place, statement, started = len(self.statements), replace(self._labels, sql=sql), time.perf_counter()
        self.statements.append(statement)
        try:
            result = execute()
        except Exception as error:
            self.statements[place] = replace(statement, seconds=time.perf_counter() - started, error=str(error))
            raise
        self.statements[place] = replace(statement, seconds=time.perf_counter() - started, rows=count(result))
        return result

    def phase(self, phase: Phase, purpose: str = "") -> AbstractContextManager[None]:
        return self._labelled(replace(self._labels, phase=phase, purpose=purpose or _PURPOSES[phase]))

    def purpose(self, purpose: str) -> AbstractContextManager[None]:
        return self._labelled(replace(self._labels, purpose=purpose or self._labels.purpose))

    @contextmanager
    def attempt(self, table: object = None) -> Iterator[None]:
        first = len(self.statements)
        try:
            with self._labelled(replace(self._labels, table=str(table) if table else None)):
                yield
        except Exception:
            self.statements[first:] = [replace(each, rolled_back=True) for each in self.statements[first:]]
            raise

    @contextmanager
    def _labelled(self, labels: Statement) -> Iterator[None]:
        outer, self._labels = self._labels, labels
        try:
            yield
        finally:
            self._labels = outer


NO_TRACE = Trace()
_current: ContextVar[Trace] = ContextVar("trace", default=NO_TRACE)


def current_trace() -> Trace:
    return _current.get()


@contextmanager
def recording() -> Iterator[Recording]:
    """Records the sessions that this thread opens meanwhile, and so not those of a runner beside it."""
    token = _current.set(trace := Recording())
    try:
        yield trace
    finally:
        _current.reset(token)
