"""The comments and indexes that others gave a table, which replacing it would lose."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dynamic_tables.engines.duckdb.inspector import is_about
from dynamic_tables.names import TableName, literal, quote

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

INDEX_PREFIX = "dynamic_index_"
"""Of those that the `indexes` key makes."""


@contextmanager
def keeping_comments(session: DuckDBSession, name: TableName) -> Iterator[None]:
    about = f"{is_about(name)} AND comment IS NOT NULL"
    comments = session.fetch(
        f"SELECT 'TABLE', NULL, comment FROM duckdb_tables() WHERE {about} "
        f"UNION ALL SELECT 'VIEW', NULL, comment FROM duckdb_views() v(database_name, database_oid, schema_name, "
        f"schema_oid, table_name) WHERE {about} "
        f"UNION ALL SELECT 'COLUMN', column_name, comment FROM duckdb_columns() WHERE {about}"
    )
    yield
    for kind, column, comment in comments:
        subject = f"{name.sql}.{quote(column)}" if column else name.sql
        session.execute(f"COMMENT ON {kind} {subject} IS {literal(comment)}")


@contextmanager
def keeping_annotations(session: DuckDBSession, name: TableName) -> Iterator[None]:
    others = f"{is_about(name)} AND NOT starts_with(index_name, '{INDEX_PREFIX}')"
    indexes = session.fetch(f"SELECT sql FROM duckdb_indexes() WHERE {others}")
    with keeping_comments(session, name):
        yield
    for (statement,) in indexes:
        session.execute(statement)
