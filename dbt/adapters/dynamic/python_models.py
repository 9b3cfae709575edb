"""The `session` of a Python model beside a server. The model's code stays in dbt's process.

Queries run on a DuckDB in memory, over copies of the tables that they name. Writes run in the server.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import duckdb
from dbt.adapters.duckdb.environments import Environment

from dynamic_tables.engines.duckdb.served.effects import Kind, effect_of, is_temporary
from dynamic_tables.engines.duckdb.served.tokens import Tokens, statements_of
from dynamic_tables.names import TableName, fold, quote
from dynamic_tables.remote.client import RemoteCursor
from dynamic_tables.remote.messages import Frame
from dynamic_tables.syntax.statements import dotted_names

_APPENDED = "_dynamic_tables_appended"
_RELATIONS = "SELECT table_catalog, table_schema, table_name FROM information_schema.tables"


class ModelSession:
    def __init__(self, local: duckdb.DuckDBPyConnection, server: RemoteCursor) -> None:
        self._local, self._server = local, server
        self._copied: set[TableName] = set()
        ((database, schema),) = server.execute("SELECT current_database(), current_schema()").fetchall()
        self._make_schema(TableName(database, schema, ""))
        # DuckDB looks for the model's data frames in the frame that calls it, which is one of ours.
        local.execute(f"USE {quote(database)}.{quote(schema)}; SET python_scan_all_frames = true")

    @classmethod
    @contextmanager
    def open(cls, credentials: Any, plugins: dict[str, Any], server: RemoteCursor) -> Iterator[Self]:
        in_memory = copy.copy(credentials)
        in_memory.path, in_memory.attach = ":memory:", None
        with Environment.initialize_db(in_memory, plugins) as local:
            Environment.initialize_cursor(in_memory, local, plugins)
            yield cls(local, server)

    def table(self, name: str) -> Any:
        return self.sql(f"FROM {name}")

    def sql(self, query: str, **options: Any) -> Any:
        if self._run_in_server(query, options.get("params")):
            return None
        return self._read(self._local.sql, query, **options)

    query = from_query = sql

    def execute(self, query: str, parameters: Any = None) -> Any:
        if self._run_in_server(query, parameters):
            return self._server
        return self._read(self._local.execute, query, parameters)

    def append(self, table: str, frame: Any, by_name: bool = False) -> None:
        self._local.register(_APPENDED, frame)
        self.execute(f"INSERT INTO {table} {'BY NAME' * by_name} FROM {_APPENDED}")
        self._local.unregister(_APPENDED)

    def begin(self) -> None:
        self.execute("BEGIN")

    def commit(self) -> None:
        self._server.commit()

    def rollback(self) -> None:
        self._server.rollback()
        self._copied.clear()

    def executemany(self, query: str, parameters: Any = ()) -> None:
        for each in parameters:
            self.execute(query, each)

    def cursor(self) -> Self:
        return self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._local, name)

    def _run_in_server(self, sql: str, parameters: Any) -> bool:
        """False for what must run here: a query, a change to a temporary table, or a setting, which both need."""
        statements = statements_of(sql)
        if any(map(self._is_for_server, statements)):
            self._write(sql, parameters)
            return True
        if any(tokens.word(0) in ("set", "reset", "use") for tokens in statements):
            self._write(sql, parameters)
        return False

    def _is_for_server(self, tokens: Tokens) -> bool:
        effect, temporary = effect_of(tokens), self._temporary()
        is_local = is_temporary(tokens) or any(tokens.all[name[-1]].name in temporary for name in effect.targets)
        return effect.kind is not Kind.READ and not is_local

    def _write(self, sql: str, parameters: Any) -> None:
        words = {token.name for tokens in statements_of(sql) for token in tokens.all}
        sent = [name for name in self._temporary() if name in words]
        for name in sent:
            self._server.register(name, Frame.of(self._local, f"FROM temp.main.{quote(name)}"))
        self._server.execute(sql, parameters)
        for name in sent:
            self._server.unregister(name)
        self._copied.clear()

    def _read(self, run: Callable[..., Any], sql: str, *arguments: Any, **options: Any) -> Any:
        named = {tuple(map(fold, name.parts)) for name in dotted_names(sql)}
        words: set[tuple[str, ...]] = {(token.name,) for tokens in statements_of(sql) for token in tokens.all}
        qualified = {parts[-1:] for parts in named if len(parts) > 1}
        named |= words - qualified
        for table in (TableName(*parts) for parts in self._server.execute(_RELATIONS).fetchall()):
            spellings = {table.key, table.key[1:], table.key[::2], *([table.key[2:]] * (table.key[1] == "main"))}
            if table not in self._copied and table.key[0] != "temp" and spellings & named:
                self._copy(table)
        return run(sql, *arguments, **options)

    def _copy(self, table: TableName) -> None:
        self._make_schema(table)
        query = self._server.frame(f"FROM {table.sql}").register(self._local, f"{table.sql} rows")
        self._local.execute(f"CREATE OR REPLACE VIEW {table.sql} AS {query}")
        self._copied.add(table)

    def _make_schema(self, table: TableName) -> None:
        database = quote(table.database)
        self._local.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {database}")
        self._local.execute(f"CREATE SCHEMA IF NOT EXISTS {database}.{quote(table.schema)}")

    def _temporary(self) -> list[str]:
        return [fold(name) for *_, name in self._local.sql(f"{_RELATIONS} WHERE table_catalog = 'temp'").fetchall()]
