"""The cursor on which one client of the server runs its statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import duckdb

T = TypeVar("T")
Fetch = Callable[[duckdb.DuckDBPyConnection], T]


class ClientCursor:
    def __init__(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self.raw = cursor
        """For what writes no table and ends no transaction: describing, registering Arrow data, interrupting."""

    def run(self, sql: str, parameters: Sequence[Any], fetch: Fetch[T]) -> T:
        """One statement of any kind, BEGIN, COMMIT and ROLLBACK too. It raises DuckDB's own errors.

        `fetch` may stream the result of a query. That of any other statement it must read to its end.
        """
        return fetch(self.raw.execute(sql, parameters or None))

    def close(self) -> None:
        """Rolls back what is not committed."""
        self.raw.close()
