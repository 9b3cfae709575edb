"""The lock that a change to a database's dynamic tables holds. A file has one writing process, so it is in memory."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb

from dynamic_tables.engines.claims import Claims
from dynamic_tables.engines.engine import Lags
from dynamic_tables.names import fold


@dataclass(eq=False)
class _Holder:
    connection: duckdb.DuckDBPyConnection
    database: str
    claims: Claims


_guard = threading.Lock()
_holders: list[_Holder] = []
"""Those who hold a lock, wait for one, or have let go of one for a side round."""
_runners: list[tuple[duckdb.DuckDBPyConnection, Callable[[], Lags]]] = []


@contextmanager
def database_lock(
    connection: duckdb.DuckDBPyConnection, database: str, cancelled: threading.Event | None = None
) -> Iterator[Claims]:
    with _guard:
        namesakes = (each for each in _holders if each.database == fold(database))
        shared = next((each.claims for each in namesakes if _share_an_instance(connection, each.connection)), None)
        mine = _Holder(connection, fold(database), shared or Claims())
        _holders.append(mine)
    try:
        with mine.claims.locked(cancelled or threading.Event()):
            yield mine.claims
    finally:
        with _guard:
            _holders.remove(mine)


@contextmanager
def beside_runner(connection: duckdb.DuckDBPyConnection, lags: Callable[[], Lags]) -> Iterator[None]:
    with _guard:
        _runners.append((connection, lags))
    try:
        yield
    finally:
        with _guard:
            _runners.remove((connection, lags))


def runner_lags(connection: duckdb.DuckDBPyConnection) -> Lags | None:
    with _guard:
        return next((lags() for other, lags in _runners if _share_an_instance(connection, other)), None)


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
