"""Turns PostgreSQL's text into typed rows in temporary tables, a bounded batch at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

import psycopg2
import pyarrow as pa
import pyarrow.csv

from dynamic_tables.engines.duckdb.capture.mirrors.postgres.connection import Connection, cause_of
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.remote_table import RemoteTable
from dynamic_tables.rules.script import Script, Table, select, subquery

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

BATCH_BYTES = 16 * 2**20
_ARROW = "_dynamic_tables_postgres_rows"


class UnfitValue(Exception):
    """One that the column's type in DuckDB cannot hold, or text that is not Unicode."""


def stage(session: DuckDBSession, remote: RemoteTable, text: pa.Table, into: Table | None = None) -> Table:
    """The table's columns are called c0, c1, ... in both. Any may be missing, and other columns pass through."""
    session.raise_if_cancelled()
    columns = {f"c{place}": name for place, name in enumerate(remote.types) if f"c{place}" in text.column_names}
    values = [f"TRY({remote.types[name].read(column)}) AS typed_{column}" for column, name in columns.items()]
    cases = [f"WHEN typed_{c} IS NULL AND {c} IS NOT NULL THEN '{c} ' || left({c}, 40)" for c in columns]
    items = [f"typed_{name} AS {name}" if name in columns else name for name in text.column_names]
    query = select([*items, f"CASE {' '.join(cases)} END AS _unfit"], subquery(select(["*", *values], _ARROW)))
    session.connection.register(_ARROW, text)
    if into:
        table = Table(into.name, into.rows + session.execute(f"INSERT INTO {into.name} {query}"))
    else:
        table = Script(session).table("from postgres", query, f"Give the rows of {remote.sql} their types.")
    session.connection.unregister(_ARROW)
    for (unfit,) in session.fetch(f"SELECT _unfit FROM {table.name} WHERE _unfit IS NOT NULL LIMIT 1"):
        column, _, value = unfit.partition(" ")
        raise UnfitValue(
            f"the column {columns[column]} of {remote.sql} has the value {value!r}, which DuckDB's "
            f"{remote.types[columns[column]].name} cannot hold. Change the value, or make the column text"
        )
    return table


def copy_table(session: DuckDBSession, connection: Connection, remote: RemoteTable) -> Table:
    """All its rows, as of the connection's snapshot."""
    sink = _CopySink(session, remote)
    connection.run("SAVEPOINT copy")
    try:
        connection.cursor.copy_expert(remote.copy, sink)
    except psycopg2.DataError as error:
        connection.run("ROLLBACK TO copy")
        raise UnfitValue(
            f"{remote.sql} has a value that cannot be sent ({cause_of(error)}). Change the value"
        ) from None
    return sink.finish()


class _CopySink:
    """psycopg2 writes one whole row at a time."""

    def __init__(self, session: DuckDBSession, remote: RemoteTable) -> None:
        self._session, self._remote = session, remote
        self._columns = [f"c{place}" for place in range(len(remote.types))]
        self._buffer = bytearray()
        self._table = stage(session, remote, pa.schema((c, pa.large_string()) for c in self._columns).empty_table())
        self._unfit: UnfitValue | None = None

    def write(self, row: bytes) -> None:
        self._buffer += row
        if len(self._buffer) > BATCH_BYTES:
            self._flush()

    def finish(self) -> Table:
        self._flush()
        if self._unfit:
            raise self._unfit
        return self._table

    def _flush(self) -> None:
        """An error waits for the end of the COPY, since other tables need the same connection."""
        rows, self._buffer = self._buffer, bytearray()
        if not rows or self._unfit:
            return
        text = pyarrow.csv.read_csv(
            pa.BufferReader(rows),
            pyarrow.csv.ReadOptions(column_names=["constant", *self._columns], block_size=len(rows), use_threads=False),
            pyarrow.csv.ParseOptions(newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self._columns, pa.large_string()),
                include_columns=self._columns,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        try:
            self._table = stage(self._session, self._remote, text, self._table)
        except UnfitValue as unfit:
            self._unfit = unfit
