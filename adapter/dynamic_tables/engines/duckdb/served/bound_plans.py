"""Asks DuckDB how a statement binds, with views and macros expanded. A failure does not end the transaction."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass

import duckdb

from dynamic_tables.engines.duckdb.functions import PURE_TABLE_FUNCTIONS
from dynamic_tables.engines.duckdb.parse_tree import Json, nodes_of
from dynamic_tables.names import TableName, literal

_STEADY_FUNCTIONS = """
SELECT function_name FROM duckdb_functions() WHERE function_type IN ('scalar', 'aggregate')
GROUP BY ALL HAVING bool_and(stability <> 'VOLATILE') OR function_name = 'error'
"""
_TABLE_SCANS = {"seq_scan", *PURE_TABLE_FUNCTIONS}
_FILE_SCANS = {"read_csv", "read_csv_auto", "read_parquet", "parquet_scan", "read_json", "read_json_auto"}
_WITHOUT_CHOICE = {
    f"LOGICAL_{name}"
    for name in (
        *("GET", "EXPRESSION_GET", "CHUNK_GET", "DELIM_GET", "DUMMY_SCAN", "EMPTY_RESULT", "INSERT"),
        *("PROJECTION", "FILTER", "UNNEST", "ORDER_BY", "DISTINCT", "AGGREGATE_AND_GROUP_BY"),
        *("COMPARISON_JOIN", "ANY_JOIN", "DELIM_JOIN", "CROSS_PRODUCT", "UNION", "EXCEPT", "INTERSECT"),
        *("MATERIALIZED_CTE", "CTE_REF"),
    )
}
_ORDER_FREE_AGGREGATES = {"min", "max", "count", "count_star", "bool_and", "bool_or"}
_NOT_IN_THE_TEXT = 2**64 - 1


def steady_functions(cursor: duckdb.DuckDBPyConnection) -> frozenset[str]:
    return frozenset(name for (name,) in cursor.execute(_STEADY_FUNCTIONS).fetchall())


@dataclass(frozen=True)
class BoundPlan:
    nodes: list[Json]

    @classmethod
    def of(cls, plan: Json) -> BoundPlan:
        return cls(list(nodes_of(plan)))

    @property
    def plain_table(self) -> TableName | None:
        """Of `FROM name`, unless that is a view."""
        operators = [node for node in self.nodes if _is_operator(node)]
        if len(operators) != 2 or not _is_scan(scan := operators[-1]) or _called(scan) != "seq_scan":
            return None
        return table_of(scan)

    @property
    def tables(self) -> set[TableName]:
        """Those that it scans."""
        return {table_of(node) for node in self.nodes if _is_scan(node) and _called(node) == "seq_scan"}

    @property
    def scans(self) -> set[str]:
        """The table functions that it reads from."""
        return {_called(node) for node in self.nodes if _is_scan(node)}

    def can_run_twice(self, steady: Collection[str]) -> bool:
        """Whether one more run would use up no sequence value and no stream."""
        calls = (node for node in self.nodes if node.get("type") in ("BOUND_FUNCTION", "BOUND_AGGREGATE"))
        return self.scans <= _TABLE_SCANS | _FILE_SCANS and all(_called(node) in steady for node in calls)

    @property
    def repeats(self) -> bool:
        """Whether a second run, in the same transaction, is sure to give the same rows."""
        return not any(map(_may_choose, self.nodes))


def bind(cursor: duckdb.DuckDBPyConnection, sql: str) -> BoundPlan | None:
    ((text,),) = cursor.execute(f"SELECT json_serialize_plan({literal(sql)}, skip_null := true)").fetchall()
    plan = json.loads(text)
    return None if plan["error"] else BoundPlan.of(plan)


def _may_choose(node: Json) -> bool:
    kind = node.get("type")
    if _is_scan(node):
        return _called(node) not in _TABLE_SCANS
    if kind == "BOUND_AGGREGATE":
        # DuckDB adds a `first` of its own to a scalar subquery.
        is_generated = _called(node) == "first" and node.get("query_location") == _NOT_IN_THE_TEXT
        return not is_generated and _called(node) not in _ORDER_FREE_AGGREGATES
    return _is_operator(node) and (kind not in _WITHOUT_CHOICE or node.get("distinct_type") == "DISTINCT_ON")


def _is_operator(node: Json) -> bool:
    return isinstance(kind := node.get("type"), str) and kind.startswith("LOGICAL_")


def _is_scan(node: Json) -> bool:
    return node.get("type") == "LOGICAL_GET"


def table_of(scan: Json) -> TableName:
    return TableName(*(scan["function_data"][part] for part in ("catalog", "schema", "table")))


def _called(node: Json) -> str:
    return node["qname"]["path"][-1]
