"""Answers the planner's questions by asking Trino."""

from __future__ import annotations

from typing import Any

from dynamic_tables.engines.trino.client import Client, Missing
from dynamic_tables.engines.trino.functions import CLOCK_KEYWORDS, Functions, ServerFunctions
from dynamic_tables.engines.trino.reader import read_query
from dynamic_tables.errors import Unsupported
from dynamic_tables.names import TableName, digest, literal, quote
from dynamic_tables.plan.inspector import Described, Found, FunctionKind
from dynamic_tables.syntax.expressions import Call, Expr, Literal, form
from dynamic_tables.syntax.queries import Parts, Query

_SESSION_KEYWORDS = {"current_user", "current_catalog", "current_schema", "current_path"}
_LONGEST_SEQUENCE = 10_000


def repeated(count: object) -> str:
    """An array of `count` elements. One sequence() cannot be that long, so it is made of several."""
    blocks = f"sequence(0, ({count} - 1) / {_LONGEST_SEQUENCE})"
    length = f"CAST(greatest(0, least({_LONGEST_SEQUENCE}, {count} - _block * {_LONGEST_SEQUENCE})) AS INTEGER)"
    return f"flatten(transform({blocks}, _block -> repeat(_block, {length})))"


class TrinoInspector:
    def __init__(self, client: Client, known_functions: ServerFunctions) -> None:
        self._client = client
        self._functions = Functions(client, known_functions)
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

    def built_in_kind(self, parts: Parts, arguments: int) -> None:
        return None

    def built_in(self, function: str) -> str:
        return function

    def function_kind(self, call: Call) -> FunctionKind:
        return self._functions.kind(call)

    def required_arguments(self, call: Call) -> tuple[Expr, ...]:
        return call.args[-1:]

    def keyword_value(self, name: str) -> Expr | None:
        return Literal(name.upper()) if name in CLOCK_KEYWORDS | _SESSION_KEYWORDS else None

    def macro(self, call: Call, table: bool = False) -> None:
        if not table:
            raise Unsupported(f"the function {call.name} belongs to a catalog, and can change unseen")

    def macro_fingerprint(self, name: str, arguments: int) -> None:
        return None

    def local_macros(self, view: Found) -> list[str]:
        return []

    def is_pure_table_function(self, name: str) -> bool:
        return name == "unnest"

    def has_default_collation(self) -> bool:
        return False

    def allows_many_scalar_rows(self) -> bool:
        return False

    def takes_cheaper_plans(self) -> bool:
        return False

    def failure(self, message: str) -> Expr:
        return Call("fail", (Literal(message, is_string=True),))

    def series(self, length: Expr) -> Expr:
        return form(f"UNNEST({repeated('{}')})", length, length)
