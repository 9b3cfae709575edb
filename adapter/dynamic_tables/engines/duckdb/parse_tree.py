"""Moves between SQL text and DuckDB's JSON parse tree."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import duckdb

from dynamic_tables.engines.duckdb.pivots import with_dummy_values
from dynamic_tables.errors import Unsupported
from dynamic_tables.names import fold, literal
from dynamic_tables.syntax.expressions import NULL, Call
from dynamic_tables.syntax.queries import OnlyAsWritten, Parts

Json = dict[str, Any]
_HOLE = "_dynamic_tables_hole_"


class ParseTrees:
    def __init__(self, value_of: Callable[[str], Any]) -> None:
        self._ask_session = value_of
        self._templates: dict[str, tuple[str, ...]] = {}

    @cached_property
    def _value_of(self) -> Callable[[str], Any]:
        """An old storage_compatibility_version gives trees of an old shape. A database of our own has none set."""
        if "qualified_name" in self._ask_session("SELECT json_serialize_sql('SELECT f()')"):
            return self._ask_session
        parser = duckdb.connect(config={"threads": 1})
        return lambda sql: parser.execute(sql).fetchall()[0][0]

    def parse(self, sql: str) -> Json:
        if node := self._tree(sql):
            return node
        stand_in = self._tree(with_dummy_values(sql))
        raise OnlyAsWritten(
            "its columns depend on the data, as those of a PIVOT without listed values do",
            VerbatimTree(self, stand_in) if stand_in else None,
        )

    def _tree(self, sql: str) -> Json | None:
        tree = json.loads(self._value_of(f"SELECT json_serialize_sql({literal(sql)})"))
        if tree["error"] and tree["error_type"] == "parser":
            raise Unsupported(tree["error_message"].partition("\n")[0])
        return None if tree["error"] else tree["statements"][0]["node"]

    def sql(self, query: Json) -> str:
        tree = json.dumps({"error": False, "statements": [{"node": query, "named_param_map": []}]})
        return self._value_of(f"SELECT json_deserialize_sql({literal(tree)})")

    def text(self, expression: Json) -> str:
        return self.sql(self._select | {"select_list": [expression | {"alias": ""}]}).removeprefix("SELECT ")

    def around_child(self, expression: Json) -> tuple[str, ...]:
        """The text on either side of a cast's or a collation's operand."""
        shell = expression | {"child": self._select["select_list"][0], "alias": ""}
        key = repr([(k, v) for node in nodes_of(shell) for k, v in node.items() if _is_content(k, v)])
        if key not in self._templates:
            before, _, after = self.text(shell).partition(_HOLE)
            self._templates[key] = (before, after) if before else ("(", f"{after})")
        return self._templates[key]

    @cached_property
    def _select(self) -> Json:
        return self.parse(f"SELECT {_HOLE}")


def _is_content(key: str, value: Any) -> bool:
    if isinstance(value, list):
        return not value or not isinstance(value[0], dict)
    return not isinstance(value, dict) and not key.startswith("query_location")


def nodes_of(tree: Any) -> Iterator[Json]:
    pending = [tree]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value


class VerbatimTree:
    def __init__(self, trees: ParseTrees, node: Json) -> None:
        self._trees = trees
        self._node = node

    def tables(self) -> list[Parts]:
        return list(dict.fromkeys(_path(table) for table in _free_tables(self._node, frozenset())))

    def reads(self, name: str) -> bool:
        return any(len(parts) == 1 and fold(parts[0]) == fold(name) for parts in self.tables())

    def calls(self) -> list[Call]:
        calls = []
        for node in nodes_of(self._node):
            if node.get("class") == "FUNCTION":
                calls.append(Call(fold(node["function_name"]), (NULL,) * len(node["arguments"])))
            elif node.get("class") == "COLUMN_REF" and fold(node["column_names"][0]).startswith(
                ("current_", "localtime")
            ):
                calls.append(Call(fold(node["column_names"][0])))
        return list(dict.fromkeys(calls))

    def table_functions(self) -> list[str]:
        nodes = nodes_of(self._node)
        return [fold(n["function"]["function_name"]) for n in nodes if n.get("type") == "TABLE_FUNCTION"]

    def sql(self, tables: Mapping[Parts, str]) -> str:
        node = copy.deepcopy(self._node)
        for table in list(_free_tables(node, frozenset())):
            name = tables[_path(table)]
            table["alias"] = table["alias"] or table["table_name"]
            table |= {
                "catalog_name": "",
                "schema_name": "",
                "table_name": name,
                "qualified_name": {"path": [name]},
            }
        if node["type"] != "RECURSIVE_CTE_NODE":
            return self._trees.sql(node)
        outer = self._trees.parse("WITH RECURSIVE r AS (SELECT 1 UNION SELECT 1 FROM r) SELECT * FROM r")
        name, cte = node["cte_name"], outer["cte_map"]["map"][0]
        cte["key"] = name
        cte["value"] |= {"query_node": node, "aliases": node["aliases"], "key_targets": node["key_targets"]}
        outer["from_table"] |= {"table_name": name, "qualified_name": {"path": [name]}}
        return self._trees.sql(outer)


def _path(table: Json) -> Parts:
    return tuple(table["qualified_name"]["path"])


def _free_tables(tree: Any, defined: frozenset[str]) -> Iterator[Json]:
    if isinstance(tree, list):
        for item in tree:
            yield from _free_tables(item, defined)
    elif isinstance(tree, dict):
        if tree.get("type") == "BASE_TABLE":
            path = _path(tree)
            if path[:-1] not in ((), ("recurring",)) or fold(path[-1]) not in defined:
                yield tree
        for cte in tree.get("cte_map", {}).get("map", ()):
            yield from _free_tables(cte["value"], defined)
            defined |= {fold(cte["key"])}
        for key, value in tree.items():
            recursive = key == "right" and tree.get("type") == "RECURSIVE_CTE_NODE"
            if key != "cte_map" and isinstance(value, dict | list):
                yield from _free_tables(value, defined | {fold(tree["cte_name"])} if recursive else defined)
