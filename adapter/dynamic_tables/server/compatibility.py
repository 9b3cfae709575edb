"""Where what is written for PostgreSQL is made to run on DuckDB."""

from __future__ import annotations

import duckdb

from dynamic_tables.server.logins import Login
from dynamic_tables.server.postgres import catalog


def prepare_session(cursor: duckdb.DuckDBPyConnection, login: Login) -> None:
    """Once for each new session, outside any transaction, before the client's own settings apply."""
    # Otherwise a name that is no table's would be looked up among the server's own Python variables.
    cursor.execute("SET SESSION python_enable_replacements = false")
    catalog.install(cursor)
