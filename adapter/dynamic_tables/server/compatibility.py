"""Where what is written for PostgreSQL is made to run on DuckDB."""

from __future__ import annotations

import re

import duckdb

from dynamic_tables.server.lexer import mask
from dynamic_tables.server.logins import Login

_BYTEA_LITERAL = re.compile(r"('_*')\s*::\s*bytea\b(?!\s*\[)")
_HEX = re.compile(r"'\\x((?:[0-9a-fA-F]{2})*)'")


def rewrite(sql: str) -> str:
    """One statement, before it is checked, described or run. The result is cached by the text.

    Session commands do not come here, but the query inside a DECLARE, a PREPARE or a COPY does.
    """
    if "\\x" not in sql:
        return sql
    # DuckDB would read only the first two digits of '\x4142' as hexadecimal.
    pieces, at = [], 0
    for found in _BYTEA_LITERAL.finditer(mask(sql)):
        if digits := _HEX.fullmatch(sql, *found.span(1)):
            pieces += [sql[at : found.start()], f" from_hex('{digits[1]}')"]
            at = found.end()
    return "".join([*pieces, sql[at:]])


def prepare_session(cursor: duckdb.DuckDBPyConnection, login: Login) -> None:
    """Once for each new session, outside any transaction, before the client's own settings apply."""
    # Otherwise a name that is no table's would be looked up among the server's own Python variables.
    cursor.execute("SET SESSION python_enable_replacements = false")
