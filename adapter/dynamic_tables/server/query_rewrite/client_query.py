"""A client's query, and what it means in that client's session and snapshot."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from dynamic_tables.engines.duckdb.parse_tree import nodes_of
from dynamic_tables.engines.duckdb.served.bound_plans import table_of
from dynamic_tables.engines.duckdb.settings import PINNED, search_path_of
from dynamic_tables.names import TableName, digest, literal
from dynamic_tables.plan.inspector import Described
from dynamic_tables.server.backend import Backend
from dynamic_tables.server.lexer import PARAMETER
from dynamic_tables.server.query_rewrite.refusal import Refusal
from dynamic_tables.server.statement import statement_of
from dynamic_tables.syntax.expressions import listed

_PARAMETER = re.compile(r"(?<![!<>=])=\s*any\s*\(\s*cast\(\$(\d+) as ([\w ]+)\[\]\)\s*\)|" + PARAMETER.pattern)
_CLOCK = re.compile(r"(?<![\w.])(?:(?:now|transaction_timestamp)\s*\(\s*\)|(?:current_timestamp|localtimestamp)\b)")
_SETTINGS = listed(f"current_setting('{name}')" for name in (*PINNED, "search_path"))
_WORTH_IT = re.compile("LOGICAL_(AGGREGATE_AND_GROUP_BY|DISTINCT|CROSS_PRODUCT|[A-Z]+_JOIN)")


class Meaning(NamedTuple):
    """From DuckDB's own plan, in which views, macros and temporary tables are resolved."""

    digest: str
    tables: frozenset[TableName]
    functions: frozenset[str]


class ClientQuery:
    def __init__(self, backend: Backend, sql: str, values: Sequence[Any]) -> None:
        self.backend, self.sql, self._values = backend, sql, values
        self.text = _with_values(sql, values) if values else sql
        """With constants for its parameters."""
        # Binding a query already reads the files that it names.
        if backend.guard:
            backend.guard.check(self.text)

    @cached_property
    def meaning(self) -> Meaning:
        return meaning_of(self.backend.ask(plan_query(self.text))[0][0])

    def describe(self) -> Described:
        """A column's name can have a parameter's in it."""
        return [(name, type_) for name, type_, *_ in self.backend.ask(f"DESCRIBE ({self.sql}\n)", self._values)]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """In the form in which a table pins them."""
        ((*values, path, database),) = self.backend.ask(f"SELECT {_SETTINGS}, current_database()")
        session = dict(zip(PINNED, map(str, values), strict=True))
        return {"session": session, "search_path": search_path_of(path, database)}


def plan_query(sql: str) -> str:
    return f"SELECT json_serialize_plan({literal(_with_clock_unfolded(sql))}, skip_null := true, skip_empty := true)"


def _with_clock_unfolded(sql: str) -> str:
    """DuckDB folds `now() - INTERVAL 1 DAY` into a constant as it binds, so no two plans of a query would be equal.

    It folds nothing volatile. This text is only bound, and never run.
    """
    return statement_of(sql).replace(_CLOCK, lambda clock: f"(CASE WHEN random() < 2 THEN {clock[0]} END)")


@lru_cache(64)
def meaning_of(plan: str) -> Meaning:
    if plan.startswith('{"error":true'):
        raise Refusal("DuckDB does not show the query's plan", is_for_any_constants=True)
    if not _WORTH_IT.search(plan):
        raise Refusal("the query neither aggregates nor joins", is_for_any_constants=True)
    tables, functions = set(), set()
    for node in nodes_of(json.loads(plan)):
        if node.get("type") == "LOGICAL_GET":
            if (scan := node["qname"]["path"][-1]) != "seq_scan":
                raise Refusal(f"the query reads from {scan}()", is_for_any_constants=True)
            tables.add(table_of(node))
        elif "qname" in node:
            functions.add(node["qname"]["path"][-1])
    return Meaning(digest(plan), frozenset(tables), frozenset(functions))


def _with_values(sql: str, values: Sequence[Any]) -> str:
    def constant(found: re.Match[str]) -> str:
        value = values[int(found[1] or found[3]) - 1]
        if found[3]:
            return _constant(value)
        if not isinstance(value, list) or not value:
            raise Refusal("a parameter is an empty array")
        # This is how drivers send a list. As IN it is a plain condition, and no subquery.
        return f" IN ({listed(f'CAST({_constant(each)} AS {found[2]})' for each in value)})"

    return statement_of(sql).replace(_PARAMETER, constant)


def _constant(value: Any) -> str:
    if value is None:
        return " NULL "
    if isinstance(value, str):
        return f"({literal(value)})"
    raise Refusal("a parameter is an array or a blob")
