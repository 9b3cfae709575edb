"""The lock that a change to a database's dynamic tables holds. A file has one writing process, so it is in memory."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb

from dynamic_tables.names import fold


@dataclass(eq=False)
class _Claim:
    connection: duckdb.DuckDBPyConnection
    database: str
    lock: threading.RLock


_guard = threading.Lock()
_claims: list[_Claim] = []
"""Of those who hold a lock, or wait for one."""


@contextmanager
def database_lock(connection: duckdb.DuckDBPyConnection, database: str) -> Iterator[None]:
    with _guard:
        namesakes = (claim for claim in _claims if claim.database == fold(database))
        shared = next((claim.lock for claim in namesakes if _share_an_instance(connection, claim.connection)), None)
        mine = _Claim(connection, fold(database), shared or threading.RLock())
        _claims.append(mine)
    try:
        with mine.lock:
            yield
    finally:
        with _guard:
            _claims.remove(mine)


def _share_an_instance(first: duckdb.DuckDBPyConnection, second: duckdb.DuckDBPyConnection) -> bool:
    """DuckDB gives an instance no id, but each numbers its own connections. In doubt, the answer is yes."""
    if first is second:
        return True
    try:
        before, between, after = map(_next_connection_id, (first, second, first))
    except duckdb.Error:
        return True
    return before < between < after


def _next_connection_id(connection: duckdb.DuckDBPyConnection) -> int:
    with connection.cursor() as cursor:
        return cursor.execute("SELECT current_connection_id()").fetchall()[0][0]
