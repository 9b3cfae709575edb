"""A session's way to DuckDB. Every statement of a client passes here, so here a reader's are checked."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from dynamic_tables.engines.duckdb.client_cursor import ClientCursor
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.engines.duckdb.served.bound_plans import BoundPlan
from dynamic_tables.names import quoted_list
from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.logins import Login
from dynamic_tables.server.postgres import catalog
from dynamic_tables.server.read_only import Guard
from dynamic_tables.server.rows import Result, Rows, done, joined
from dynamic_tables.server.spool import Quota
from dynamic_tables.server.statement import Statement
from dynamic_tables.server.supervisor import Supervisor
from dynamic_tables.server.values.columns import Batch, Column, column
from dynamic_tables.server.values.encoder import Inexact

T = TypeVar("T")
_FEW, _READ_ROWS, _MOST_REMEMBERED = 64, 2048, 512
_SETUP = """
    SET SESSION arrow_lossless_conversion = true;
    SET SESSION arrow_large_buffer_size = true;
    SET SESSION arrow_output_version = '1.0';
    SET SESSION errors_as_json = false;
    SET SESSION enable_progress_bar = false;
    -- Otherwise a name that is no table's would be looked up among the server's own Python variables.
    SET SESSION python_enable_replacements = false;
    SET SESSION default_transaction_invalidation_policy = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE';
"""
_TEMPORARIES = """
    SELECT 'VIEW', view_name FROM duckdb_views() WHERE temporary AND NOT internal
    UNION ALL SELECT 'TABLE', table_name FROM duckdb_tables() WHERE temporary
    UNION ALL SELECT 'SEQUENCE', sequence_name FROM duckdb_sequences() WHERE temporary
"""
# It advises a relation, which a write cannot be.
warnings.filterwarnings("ignore", "Arrow output on a DB-API result", module=__name__)


class Backend:
    def __init__(self, cursor: ClientCursor, login: Login, supervisor: Supervisor, quota: Quota) -> None:
        self.zone = "UTC"
        self.guard = Guard(self.ask) if login.read_only else None
        self._cursor, self._login, self._supervisor, self._quota = cursor, login, supervisor, quota
        self._streaming: Rows | None = None
        self._columns: dict[tuple[str, str, str], Column] = {}
        self._is_small: dict[int, bool] = {}
        cursor.raw.execute(_SETUP)
        catalog.install(cursor.raw)
        self._own_temporaries: set[tuple[Any, ...]] | None = None

    def run(self, statement: Statement, sql: str, values: Sequence[Any]) -> Result:
        """`sql` is the statement's text, with the types of its parameters."""
        self._admit(sql)
        # A write must not ride along with a query, should DuckDB ever split the text otherwise than we do.
        if ";" in sql and len(self._use(lambda: self._cursor.raw.extract_statements(sql))) > 1:
            raise SqlError("42601", "cannot tell where the statement ends. Put spaces around its strings")
        if statement.verb == "create" and self._own_temporaries is None and "temp" in statement.masked:
            self._own_temporaries = set(self.ask(_TEMPORARIES))
        if statement.is_query and not statement.may_write:
            return Result(statement.tag, self._use(lambda: self._read(statement, sql, values)))
        return self._use(lambda: self._cursor.run(sql, values, lambda cursor: self._outcome(cursor, statement)))

    def run_aside(self, statement: Statement, sql: str, values: Sequence[Any]) -> Result | None:
        """On a snapshot of its own. None, unless it is a query that needs nothing of the open transaction."""
        if statement.may_write or (plan := self.plan(sql))["error"]:
            return None
        if any(map(self._cursor.has_written, BoundPlan.of(plan).tables)):
            return None
        with closing(self._cursor.sibling()) as cursor:
            aside = Backend(cursor, self._login, self._supervisor, self._quota)
            aside.zone = self.zone
            aside.control("BEGIN READ ONLY")
            if aside.plan(sql) != plan:
                return None
            result = aside.run(statement, sql, values)
            aside._free_cursor()
            return result

    def with_engine(self, engine: DuckDBEngine, work: Callable[[DuckDBEngine], T]) -> T:
        """For a call of the library. Tables pin the session's settings, and the client can cancel it."""
        self._free_cursor()
        own = engine.on(self._cursor.raw)
        return self._supervisor.interruptible(lambda: work(own), own.cancel)

    def control(self, sql: str) -> None:
        """Begins or ends a transaction, which nothing may interrupt."""
        self._free_cursor()
        self._cursor.run(sql, (), lambda cursor: cursor.fetchall())

    def ask(self, sql: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        """For the server's own statements."""
        self._free_cursor()
        return self._cursor.raw.execute(sql, values or None).fetchall()

    def describe(self, query: str, values: Sequence[Any] = ()) -> list[tuple[str, DuckDBPyType]]:
        """The name and type of each column. The query is bound, and does not run."""
        self._admit(sql := f"DESCRIBE ({query}\n)")
        described = self._use(lambda: self.ask(sql, values))
        return [(name, self._cursor.raw.sqltype(kind)) for name, kind, *_ in described]

    def plan(self, sql: str, is_own: bool = False) -> dict[str, Any]:
        """Of a statement that is bound, and does not run. An error is part of the answer."""
        if not is_own:
            self._admit(sql)
        return json.loads(self._use(lambda: self.ask("SELECT json_serialize_plan($1::VARCHAR)", [sql]))[0][0])

    def insertable_columns(self, table: str, listed: str) -> list[tuple[str, DuckDBPyType]]:
        """Those that are listed, or else all that are not generated."""

        def is_any_generated(*names: str) -> bool:
            values = ", ".join(["NULL"] * len(names))
            plan = self.plan(f"INSERT INTO {table} ({quoted_list(names)}) VALUES ({values})", is_own=True)
            return "generated column" in plan.get("error_message", "")

        columns = self.describe(f"SELECT {listed or '*'} FROM {table}")
        if listed or not is_any_generated(*(name for name, _ in columns)):
            return columns
        return [(name, kind) for name, kind in columns if not is_any_generated(name)]

    def column(self, name: str, duckdb_type: DuckDBPyType) -> Column:
        key = (name, str(duckdb_type), self.zone)
        # A type of the user's own can be made again, under the same name.
        if key not in self._columns or duckdb_type.id in ("struct", "list", "array", "map", "union"):
            if len(self._columns) >= _MOST_REMEMBERED:
                self._columns.clear()
            self._columns[key] = column(name, duckdb_type, self.zone)
        return self._columns[key]

    def temporaries(self) -> list[tuple[Any, ...]]:
        """The kind and name of each that the client has made. Those from before its first are the server's."""
        own = self._own_temporaries
        return [] if own is None else [each for each in self.ask(_TEMPORARIES) if each not in own]

    @contextmanager
    def registered(self, name: str, data: object) -> Iterator[None]:
        self._free_cursor()
        self._cursor.raw.register(name, data)
        try:
            yield
        finally:
            # In a transaction that has failed, the rollback takes it away.
            with suppress(duckdb.TransactionException):
                self._cursor.raw.unregister(name)

    def _admit(self, sql: str) -> None:
        if self.guard:
            self.guard.check(sql)

    def _use(self, work: Callable[[], T]) -> T:
        self._free_cursor()
        return self._supervisor.interruptible(work, self._cursor.raw.interrupt)

    def _free_cursor(self) -> None:
        """DuckDB has one open result at a time, and a session can have many."""
        if rows := self._streaming:
            self._streaming = None
            rows.detach(self._quota)

    def _read(self, statement: Statement, sql: str, values: Sequence[Any]) -> Rows:
        """Arrow costs as much again as a point query. So one like those that gave few rows tries without it."""
        shape = statement.shape
        if self._is_small.get(shape) and "nextval" not in statement.masked:
            if rows := self._cursor.run(sql, values, self._few_rows):
                return rows
            # It has sent nothing, so it can start again.
            self._is_small[shape] = False
        # Only a relation streams: a cursor gathers all its rows before it gives any to Arrow.
        relation = self._cursor.raw.sql(sql, params=values or None)
        columns, reader = self._columns_of(relation.description), relation.to_arrow_reader(_READ_ROWS)
        self._streaming = Rows(columns, joined(self._stream(reader, shape)), reader.close)
        return self._streaming

    def _few_rows(self, cursor: duckdb.DuckDBPyConnection) -> Rows | None:
        columns = self._columns_of(cursor.description)
        if all(each.encoder.has_python_form for each in columns) and len(rows := cursor.fetchmany(_FEW)) < _FEW:
            with suppress(Inexact):
                return Rows(columns, [_from_python(rows, columns)])
        cursor.abort()
        return None

    def _stream(self, reader: pa.RecordBatchReader, shape: int) -> Iterator[pa.RecordBatch]:
        count, interrupt = 0, self._cursor.raw.interrupt
        while (batch := self._supervisor.interruptible(lambda: next(reader, None), interrupt)) is not None:
            count += len(batch)
            yield batch
        if count < _FEW // 2:
            if len(self._is_small) >= _MOST_REMEMBERED:
                self._is_small.clear()
            self._is_small.setdefault(shape, True)

    def _outcome(self, cursor: duckdb.DuckDBPyConnection, statement: Statement) -> Result:
        names = [name for name, *_ in cursor.description or []]
        if names in ([], ["Count"], ["Success"]) and not (statement.is_query or statement.has_returning):
            counts = cursor.fetchall()
            return done(statement.tag(counts[0][0] if counts and names == ["Count"] else None))
        columns = self._columns_of(cursor.description)
        rows = Rows(columns, joined(cursor.to_arrow_reader(_READ_ROWS) or []))
        rows.detach(self._quota)
        return Result(statement.tag, rows)

    def _columns_of(self, description: Sequence[tuple[Any, ...]]) -> list[Column]:
        return [self.column(name, kind) for name, kind, *_ in description]


def _from_python(rows: list[tuple[Any, ...]], columns: Sequence[Column]) -> Batch:
    converters = [each.encoder.from_python for each in columns]
    return [[None if v is None else convert(v) for convert, v in zip(converters, row, strict=True)] for row in rows]
