"""The comments and indexes that others gave a table, which replacing it would lose."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dynamic_tables.engines.duckdb.inspector import is_about
from dynamic_tables.errors import DynamicTableError, EngineError
from dynamic_tables.names import TableName, fold, literal, quote

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

INDEX_PREFIX = "dynamic_index_"
"""Of those that the `indexes` key makes."""
_NAME = r'(?:"(?:[^"]|"")*"|[^\s("])+'
_CREATE_INDEX = re.compile(rf"(CREATE (UNIQUE )?INDEX {_NAME} ON ){_NAME}([^(]*)\((.*)\);?", re.S)
_log = logging.getLogger("dynamic_tables")


@contextmanager
def keeping_comments(session: DuckDBSession, name: TableName) -> Iterator[None]:
    """Also where the table becomes a view, or loses a column."""
    about = f"{is_about(name)} AND comment IS NOT NULL"
    comments = session.fetch(
        f"SELECT NULL, comment FROM duckdb_tables() WHERE {about} "
        f"UNION ALL SELECT NULL, comment FROM duckdb_views() v(database_name, database_oid, schema_name, "
        f"schema_oid, table_name) WHERE {about} "
        f"UNION ALL SELECT column_name, comment FROM duckdb_columns() WHERE {about}"
    )
    yield
    if not comments:
        return
    columns = {fold(column) for column, _ in session.inspector.describe(f"SELECT * FROM {name.sql}")}
    for column, comment in comments:
        if column is None:
            kind = "VIEW" if session.inspector.is_view(name) else "TABLE"
            session.execute(f"COMMENT ON {kind} {name.sql} IS {literal(comment)}")
        elif fold(column) in columns:
            session.execute(f"COMMENT ON COLUMN {name.sql}.{quote(column)} IS {literal(comment)}")


@contextmanager
def keeping_indexes(session: DuckDBSession, name: TableName) -> Iterator[None]:
    others = f"{is_about(name)} AND NOT system.main.starts_with(index_name, '{INDEX_PREFIX}')"
    indexes = session.fetch(f"SELECT index_name, sql FROM duckdb_indexes() WHERE {others}")
    yield
    for index, statement in indexes:
        try:
            _create_index(session, name, index, statement)
        except EngineError as error:
            if not str(error).startswith(("Binder Error", "Invalid type Error")):
                raise
            _log.warning(f"{name}: its index {index} does not fit its new columns, and was dropped ({error}).")


def _create_index(session: DuckDBSession, table: TableName, index: str, statement: str) -> None:
    """DuckDB lists the statement without the table's database."""
    parts = _CREATE_INDEX.fullmatch(statement)
    assert parts, statement
    head, is_unique, method, keys = parts.groups()
    if is_unique:
        check_unique(session, table, keys, f"its unique index {index}")
    session.execute(f"{head}{table.sql}{method}({keys})")


def check_unique(session: DuckDBSession, table: TableName, keys: str, subject: str) -> None:
    """On a new table the index itself would object only at the commit, and fail every table of the round."""
    repeated = f"FROM (SELECT {keys} FROM {table.sql}) WHERE COLUMNS(*) IS NOT NULL GROUP BY ALL HAVING count(*) > 1"
    for (key,) in session.fetch(f"SELECT CAST(row(*COLUMNS(*)) AS VARCHAR) FROM (SELECT * {repeated} LIMIT 1)"):
        raise DynamicTableError(f"{subject} would hold {key} twice. Fix the data, or the index.")
