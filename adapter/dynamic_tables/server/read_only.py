"""Refuses a reader's statement unless all that its parse tree names is known to be harmless.

A read-only transaction alone would still let it read files and settings, and binding a query already does so.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import duckdb

from dynamic_tables.names import fold, quote
from dynamic_tables.server import allowed
from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.postgres import catalog
from dynamic_tables.server.statement import LONGEST_CACHED, statement_of
from dynamic_tables.server.values.encoder import scratch_cursor

Ask = Callable[[str, Sequence[Any]], list[tuple[Any, ...]]]
_QUERY_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE")
_PLAIN_SOURCES = ("EMPTY", "JOIN", "SUBQUERY", "EXPRESSION_LIST", "PIVOT")
_COMPARED_NUMBER = re.compile(r"= ?[0-9]+(?=[ )]|$)")
_WORD = re.compile(r"\w+")
_MOST_REMEMBERED = 1024
_FUNCTIONS_NAMED = """
    SELECT bool_and(function_type LIKE '%macro' AND NOT internal), bool_or(
        CASE len($2::VARCHAR[])
            WHEN 0 THEN in_search_path(database_name, schema_name)
            WHEN 1 THEN lower(schema_name) = $2[1] AND database_name IN (current_database(), 'temp')
            ELSE [lower(database_name), lower(schema_name)] = $2
        END OR (len($2) > 0 AND in_search_path(database_name, schema_name)))
    FROM duckdb_functions() WHERE lower(function_name) = $1
"""


class _Use(NamedTuple):
    """A name that only the catalog can vouch for."""

    kind: str
    path: tuple[str, ...]


class _BuiltIn(NamedTuple):
    functions: frozenset[str]
    """Only the harmless ones."""
    views: frozenset[str]
    types: frozenset[str]


class Guard:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._known: set[_Use] = set()

    def check(self, sql: str) -> None:
        # Point queries differ only in a number, which names nothing. Without it they share one parse.
        if _COMPARED_NUMBER.search(sql):
            sql = statement_of(sql).replace(_COMPARED_NUMBER, lambda _: "= 0")
        for use in _uses(sql) if len(sql) <= LONGEST_CACHED else _uses.__wrapped__(sql):
            if use not in self._known:
                self._look_up(use)

    def forget(self) -> None:
        """For when the search path has changed."""
        self._known.clear()

    def _look_up(self, use: _Use) -> None:
        name = use.path[-1]
        if use.kind == "table":
            # This finds only what is in the catalog, where a query would go on to look for a file.
            try:
                self._ask("SELECT 1 FROM pragma_table_info($1::VARCHAR) LIMIT 0", [".".join(map(quote, use.path))])
            except (duckdb.CatalogException, duckdb.BinderException, duckdb.ParserException):
                raise SqlError("42P01", f'relation "{".".join(use.path)}" does not exist') from None
            if _could_be_file(use.path):
                return
        elif use.kind == "type":
            if not self._ask("SELECT 1 FROM duckdb_types() WHERE lower(type_name) = $1", [name]):
                raise SqlError("42704", f'type "{name}" does not exist')
        elif not catalog.has_function(use.path):
            are_macros, is_in_reach = self._ask(_FUNCTIONS_NAMED, [name, list(use.path[:-1])])[0]
            if are_macros is False:
                raise _denied(f"the function {name}")
            if not is_in_reach:
                raise SqlError("42883", f"function {name} does not exist")
        if len(self._known) >= _MOST_REMEMBERED:
            self.forget()
        self._known.add(use)


@lru_cache(1024)
def _uses(sql: str) -> frozenset[_Use]:
    query = statement_of(sql).explained or statement_of(sql)
    # The parser does not see the words of an EXPLAIN, so nothing may hide among them.
    if not re.fullmatch(r"[\w\s(),']*", sql.removesuffix(query.text), re.ASCII):
        raise _denied("comments or escapes among the options of EXPLAIN")
    with scratch_cursor() as cursor:
        tree = json.loads(cursor.execute("SELECT json_serialize_sql($1::VARCHAR)", [query.text]).fetchall()[0][0])
    if tree["error"] and tree["error_type"] == "parser":
        raise SqlError("42601", tree["error_message"].partition("\n")[0])
    if tree["error"] and query.is_query:
        raise _denied("a PIVOT without listed values")
    if tree["error"] or len(tree["statements"]) != 1:
        raise _not_a_query()
    return frozenset(_in_query(tree["statements"][0]["node"], frozenset()))


def _in_query(node: dict[str, Any], ctes: frozenset[str]) -> Iterator[_Use]:
    if node["type"] not in _QUERY_NODES:
        raise _not_a_query()
    for cte in node["cte_map"]["map"]:
        yield from _within(cte["value"], ctes)
        ctes |= {fold(cte["key"])}
    for key, child in node.items():
        if key != "cte_map":
            is_recursive_term = key == "right" and "cte_name" in node
            yield from _within(child, ctes | {fold(node["cte_name"])} if is_recursive_term else ctes)


def _within(node: Any, ctes: frozenset[str]) -> Iterator[_Use]:
    if isinstance(node, list):
        for child in node:
            yield from _within(child, ctes)
    elif isinstance(node, dict) and "cte_map" in node:
        yield from _in_query(node, ctes)
    elif isinstance(node, dict):
        children = list(node.values())
        if "class" in node:
            yield from _in_expression(node)
        elif "query_location" in node:
            yield from _in_source(node, ctes)
            if node["type"] == "TABLE_FUNCTION":
                children = [*node["function"].values(), *(node[key] for key in node if key != "function")]
        yield from _within(children, ctes)


def _in_expression(node: dict[str, Any]) -> Iterator[_Use]:
    if "function_name" in node and fold(node["function_name"]) not in _built_in().functions:
        yield _Use("function", tuple(map(fold, _path(node))))
    elif fold(node.get("function_name", "")) in allowed.NAMES_A_FUNCTION | allowed.NAMES_TYPES:
        _check_names_in_string(node)
    elif node["class"] == "TYPE" and fold(node["type_name"]) in allowed.REFUSED_TYPES:
        raise _denied(f"a cast to {node['type_name']}")
    elif node["class"] == "TYPE" and fold(node["type_name"]) not in _built_in().types:
        # DuckDB would download the extension that has it.
        yield _Use("type", (fold(node["type_name"]),))


def _check_names_in_string(call: dict[str, Any]) -> None:
    name, built_in = fold(call["function_name"]), _built_in()
    second = call["arguments"][1]["expression"] if len(call["arguments"]) > 1 and len(_path(call)) == 1 else {}
    text = second["literal"].get("text") if second.get("class") == "CONSTANT" else None
    known = built_in.functions if name in allowed.NAMES_A_FUNCTION else built_in.types - allowed.REFUSED_TYPES
    # In a structure, a string before a colon is the name of a field.
    values = re.findall(r'"([^"]*+)"(\s*+:)?', text or "") if name in allowed.NAMES_TYPES else [(text or "", "")]
    words = {fold(word) for value, colon in values if not colon for word in re.findall(r"[^\W\d]\w*", value)}
    if not text or "\\" in text or not words <= known:
        raise _denied(f"{name}, except with a constant of built-in names")


def _in_source(node: dict[str, Any], ctes: frozenset[str]) -> Iterator[_Use]:
    if node["type"] == "BASE_TABLE":
        path = _path(node)
        name = fold(path[-1])
        if name in _built_in().views - allowed.VIEWS and path[:-1] != (catalog.DATABASE, "main"):
            raise _denied(f"the view {name}")
        if len(path) > 1 or name not in ctes or any(mark in name for mark in "./\\:"):
            yield _Use("table", path)
    elif node["type"] == "TABLE_FUNCTION":
        path = tuple(map(fold, _path(node["function"])))
        if path[-1] not in allowed.TABLE_FUNCTIONS:
            yield _Use("function", path)
    elif node["type"] == "SHOW_REF":
        is_listing = node["show_type"] == "SHOW_SPECIAL" and fold(node["table_name"]) in allowed.LISTINGS
        if not (node.get("query") or is_listing or node["show_type"] == "SHOW_FROM"):
            raise _denied("SHOW for DuckDB's settings")
    elif node["type"] not in _PLAIN_SOURCES:
        raise _denied("this kind of FROM clause")


def _path(node: dict[str, Any]) -> tuple[str, ...]:
    return tuple(filter(None, node["qualified_name"]["path"])) or ("",)


def _could_be_file(path: tuple[str, ...]) -> bool:
    """Once its table is dropped. DuckDB reads `data.csv` from a file, quoted or not, and an extension is short."""
    is_extension = len(path) > 1 and re.fullmatch(r"[ct]sv|\w*json\w?|parquet|gz|zst|\w*db|xlsx|avro", fold(path[-1]))
    return bool(is_extension) or not all(map(_WORD.fullmatch, path))


@cache
def _built_in() -> _BuiltIn:
    """From a database of our own, so that no extension's or application's function passes for built in."""
    with scratch_cursor() as cursor:
        functions, views, types = (
            frozenset(fold(name) for (name,) in cursor.execute(query).fetchall())
            for query in (
                """SELECT function_name FROM duckdb_functions() WHERE function_type !~ 'table.*|pragma'
                GROUP BY ALL HAVING bool_and(coalesce(stability = 'CONSISTENT' AND NOT has_side_effects, true))""",
                "SELECT view_name FROM duckdb_views()",
                "SELECT type_name FROM duckdb_types() UNION SELECT logical_type FROM duckdb_types()",
            )
        )
    return _BuiltIn(functions - allowed.REFUSED_FUNCTIONS | allowed.FUNCTIONS, views, types)


def _denied(what: str) -> SqlError:
    return SqlError("42501", f"permission denied: a read-only user cannot use {what}")


def _not_a_query() -> SqlError:
    return SqlError("42501", "permission denied: a read-only user can run only queries")
