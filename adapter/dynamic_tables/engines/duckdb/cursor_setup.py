"""A DuckDB connection whose cursors are set up as a dbt profile says."""

from collections.abc import Callable
from typing import Any, Self, cast

import duckdb

from dynamic_tables.engines.duckdb.plugins import Plugins

SetUp = Callable[[duckdb.DuckDBPyConnection], object]


def with_cursor_setup(
    connection: duckdb.DuckDBPyConnection, set_up: SetUp, plugins: Plugins
) -> duckdb.DuckDBPyConnection:
    """Refreshes run on new cursors, which start without the connection's settings and registered data."""
    return cast(duckdb.DuckDBPyConnection, _Connection(connection, set_up, plugins))


def set_up_like(connection: duckdb.DuckDBPyConnection, cursor: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """One of the connection's cursors, whose own cursors are set up in the same way."""
    if isinstance(connection, _Connection):
        return with_cursor_setup(cursor, connection.set_up, connection.plugins)
    return cursor


def plugins_of(connection: object) -> Plugins:
    return connection.plugins if isinstance(connection, _Connection) else Plugins()


class _Connection:
    def __init__(self, connection: duckdb.DuckDBPyConnection, set_up: SetUp, plugins: Plugins) -> None:
        self.plugins = plugins
        self._connection = connection
        self.set_up = set_up

    def cursor(self) -> duckdb.DuckDBPyConnection:
        cursor = self._connection.cursor()
        self.set_up(cursor)
        return cursor

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()
