"""Answers the planner's questions by asking Trino."""

from __future__ import annotations

from typing import Any

from dynamic_tables.engines.trino.client import Client, Missing, Rejected
from dynamic_tables.engines.trino.reader import read_query
from dynamic_tables.names import TableName, digest, literal, quote
from dynamic_tables.plan.inspector import Described, Found, FunctionKind
from dynamic_tables.syntax.expressions import Call, Expr, Literal, form
from dynamic_tables.syntax.queries import Parts, Query

_CLOCK_KEYWORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_SESSION_KEYWORDS = {"current_user", "current_catalog", "current_schema", "current_path"}
# SHOW FUNCTIONS cannot name these: it also calls every function that takes a lambda non-deterministic.
_VOLATILE = {"rand", "random", "shuffle", "uuid", "tablesample"}
_LONGEST_SEQUENCE = 10_000


def repeated(count: object) -> str:
    """An array of `count` elements. One sequence() cannot be that long, so it is made of several."""
    blocks = f"sequence(0, ({count} - 1) / {_LONGEST_SEQUENCE})"
    length = f"CAST(greatest(0, least({_LONGEST_SEQUENCE}, {count} - _block * {_LONGEST_SEQUENCE})) AS INTEGER)"
    return f"flatten(transform({blocks}, _block -> repeat(_block, {length})))"


class TrinoInspector:
    def __init__(self, client: Client, aggregates: dict[str, bool]) -> None:
        self._client = client
        self._aggregates = aggregates
        self._columns: dict[TableName, Described | None] = {}
        self._views: dict[tuple[str, str], dict[str, str]] = {}

    def forget(self, name: TableName) -> None:
        """After DDL."""
        self._columns.pop(name, None)
        self._views.get(name.key[:2], {}).pop(name.key[2], None)

    def parse(self, sql: str) -> Query:
        return read_query(sql)

    def describe(self, sql: str) -> Described:
        known = (columns for name, columns in self._columns.items() if sql == f"SELECT * FROM {name.sql}")
        if columns := next(known, None):
            return columns
        described = self._client.run(f"SELECT * FROM (\n{sql}\n) AS described LIMIT 0").columns
        # The case of a row's field names shows in its values.
        return [(name.lower(), type_ if "row(" in type_ else type_.upper()) for name, type_ in described]

    def describe_external(self, relation: str) -> Described:
        return self.describe(f"SELECT * FROM {relation}")

    def value(self, sql: str) -> Any:
        return self._client.fetch(sql)[0][0]

    def columns(self, name: TableName) -> Described | None:
        if name not in self._columns:
            try:
                self._columns[name] = self.describe(f"SELECT * FROM {name.sql}")
            except Missing:
                self._columns[name] = None
        return self._columns[name]

    def find(self, parts: Parts, inside: TableName | None = None) -> Found | None:
        if inside and len(parts) < 3:
            return None  # It means what it did for the view's author, whose schema Trino does not show.
        defaults = (self._client.settings.catalog or "", self._client.settings.schema or "")[: 3 - len(parts)]
        name = TableName(*(part.lower() for part in (*defaults, *parts)))
        columns = self.columns(name) if name.schema else None
        if columns is None:
            return None
        view_sql = self._views_in(name.database, name.schema).get(name.name)
        return Found(name, digest(repr((name.key, columns, view_sql))), view_sql)

    def _views_in(self, catalog: str, schema: str) -> dict[str, str]:
        if (catalog, schema) not in self._views:
            views = f"{quote(catalog)}.information_schema.views WHERE table_schema = {literal(schema)}"
            self._views[catalog, schema] = dict(self._client.fetch(f"SELECT table_name, view_definition FROM {views}"))
        return self._views[catalog, schema]

    def function_kind(self, call: Call) -> FunctionKind:
        if call.name == "now" or call.name in _CLOCK_KEYWORDS:
            return FunctionKind.CLOCK
        if call.name in _VOLATILE:
            return FunctionKind.VOLATILE
        if call.name not in self._aggregates:
            self._aggregates[call.name] = self._is_aggregate(call.name)
        return FunctionKind.AGGREGATE if self._aggregates[call.name] else FunctionKind.SCALAR

    def _is_aggregate(self, name: str) -> bool:
        """Trino refuses one in WHERE before it looks at the arguments. SHOW FUNCTIONS takes seconds."""
        try:
            self._client.run(f"SELECT 1 WHERE {quote(name)}(no_such_column)")
        except Rejected as error:
            if not error.is_about_statement:
                raise
            return error.name == "EXPRESSION_NOT_SCALAR"
        return False

    def required_arguments(self, call: Call) -> tuple[Expr, ...]:
        return call.args[-1:]

    def keyword_value(self, name: str) -> Expr | None:
        return Literal(name.upper()) if name in _CLOCK_KEYWORDS | _SESSION_KEYWORDS else None

    def macro(self, call: Call, table: bool = False) -> None:
        return None

    def macro_fingerprint(self, name: str, arguments: int) -> None:
        return None

    def is_pure_table_function(self, name: str) -> bool:
        return name == "unnest"

    def has_default_collation(self) -> bool:
        return False

    def failure(self, message: str) -> Expr:
        return Call("fail", (Literal(message, is_string=True),))

    def series(self, length: Expr) -> Expr:
        return form(f"UNNEST({repeated('{}')})", length, length)
