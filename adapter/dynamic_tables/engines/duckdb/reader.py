"""Reads queries from DuckDB's own parse tree, so that no syntax can be misread."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

from dynamic_tables.engines.duckdb.expression_reader import ExpressionReader
from dynamic_tables.engines.duckdb.parse_tree import Json, ParseTrees, VerbatimTree
from dynamic_tables.errors import EngineError, Unsupported
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import Call, Literal

_JOIN_KINDS = {"INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"}


class QueryReader:
    def __init__(self, trees: ParseTrees) -> None:
        self._trees = trees
        self._expressions = ExpressionReader(trees, self.query)

    def query(self, node: Json) -> q.Query:
        verbatim = VerbatimTree(self._trees, node)
        try:
            ctes = tuple(
                q.Cte(cte["key"], self.query(cte["value"]["query_node"]), tuple(cte["value"]["aliases"]))
                for cte in node["cte_map"]["map"]
            )
            first, *later = self._modifiers(node["modifiers"])
            query = q.Query(self._body(node), **first)
            for clauses in later:
                query = q.Query(q.Select((q.Item(q.Star()),), q.DerivedRef(query)), **clauses)
            return replace(query, verbatim=verbatim, ctes=ctes)
        except Unsupported as unsupported:
            return q.Query(q.Unreadable(str(unsupported)), verbatim)

    def _body(self, node: Json) -> q.Select | q.SetOperation:
        read = self._expressions
        if node["type"] == "SET_OPERATION_NODE":
            kind, _, by_name = node["setop_type"].lower().partition("_")
            return q.SetOperation(kind, tuple(map(self.query, node["children"])), node["setop_all"], bool(by_name))
        if node["type"] == "RECURSIVE_CTE_NODE":
            arms = (node["left"], node["right"])
            if node.get("key_targets") or VerbatimTree(self._trees, arms[1]).reads(node["cte_name"]):
                raise Unsupported(f"the CTE {node['cte_name']} is recursive, so one row can lead to any other")
            return q.SetOperation("union", tuple(map(self.query, arms)), node["union_all"])
        if node["type"] != "SELECT_NODE":
            raise Unsupported("it is not a plain SELECT")
        _refuse_sample(node)
        return q.Select(
            items=tuple(map(self._item, node["select_list"])),
            source=None if node["from_table"]["type"] == "EMPTY" else self._source(node["from_table"]),
            where=read.optional(node["where_clause"]),
            groups=read.all(node["group_expressions"]),
            grouping_sets=tuple(map(tuple, node["group_sets"])),
            group_all=node["aggregate_handling"] == "FORCE_AGGREGATES",
            having=read.optional(node["having"]),
            qualify=read.optional(node["qualify"]),
        )

    def _modifiers(self, modifiers: list[Json]) -> list[dict[str, Any]]:
        """One set of clauses for each time that the query is sorted or limited."""
        read = self._expressions
        layers: list[dict[str, Any]] = [{}]
        for modifier in modifiers:
            if "limit" in layers[-1] or (modifier["type"] == "ORDER_MODIFIER" and "order" in layers[-1]):
                layers.append({})
            clauses = layers[-1]
            if modifier["type"] == "DISTINCT_MODIFIER":
                targets = read.all(modifier["distinct_on_targets"])
                clauses |= {"distinct": not targets, "distinct_on": targets}
            elif modifier["type"] == "ORDER_MODIFIER":
                clauses["order"] = read.sorts(modifier["orders"])
            elif modifier.get("limit_type") == "ROW_COUNT":
                clauses |= {name: read.optional(modifier[name]) for name in ("limit", "offset")}
            else:
                raise Unsupported("LIMIT with a percentage depends on every row")
        return layers

    def _item(self, node: Json) -> q.Item:
        label = ""
        if not node["alias"] and node["class"] not in ("COLUMN_REF", "STAR"):
            with suppress(EngineError):  # The engine cannot print a very deep tree, and nobody spells out such a name.
                label = self._trees.text(node)
        return q.Item(self._expressions.read(node), node["alias"], label)

    def _source(self, node: Json) -> q.From:
        _refuse_sample(node)
        read = self._expressions
        names: dict[str, Any] = {
            "alias": node["alias"],
            "column_aliases": tuple(node.get("column_name_alias", ())),
        }
        match node["type"]:
            case "BASE_TABLE" if not node["at_clause"]:
                return q.TableRef(tuple(node["qualified_name"]["path"]), **names)
            case "SUBQUERY":
                return q.DerivedRef(self.query(node["subquery"]["node"]), **names)
            case "TABLE_FUNCTION" if isinstance(call := read.read(node["function"]), Call):
                return q.FunctionRef(call, node["with_ordinality"] == "WITH_ORDINALITY", **names)
            case "EXPRESSION_LIST":
                names["column_aliases"] = tuple(node["expected_names"])
                return q.ValuesRef(tuple(map(read.all, node["values"])), **names)
            case "JOIN":
                return self._join(node)
            case "PIVOT":
                return self._pivot(node, names)
        raise Unsupported(f"it reads from a {node['type'].lower().replace('_', ' ')} that has no change feed")

    def _join(self, node: Json) -> q.JoinRef:
        style = node["ref_type"]
        if style not in ("REGULAR", "NATURAL", "CROSS", "ASOF") or node["join_type"] not in _JOIN_KINDS:
            raise Unsupported(f"a {style} JOIN pairs rows by their place among all the others")
        return q.JoinRef(
            node["join_type"].lower(),
            self._source(node["left"]),
            self._source(node["right"]),
            self._expressions.optional(node["condition"]),
            tuple(node["using_columns"]),
            natural=style == "NATURAL",
            asof=style == "ASOF",
        )

    def _pivot(self, node: Json, names: dict[str, Any]) -> q.PivotRef | q.UnpivotRef:
        source = self._source(node["source"])
        pivots = node["pivots"]
        if any(pivot["pivot_enum"] for pivot in pivots):
            raise Unsupported("the values of its PIVOT are not listed")
        entries = [tuple(map(self._pivot_entry, pivot["entries"])) for pivot in pivots]
        if node["unpivot_names"]:
            name_column, value_columns = pivots[0]["unpivot_names"][0], tuple(node["unpivot_names"])
            return q.UnpivotRef(source, name_column, value_columns, entries[0], node["include_nulls"], **names)
        on = tuple(
            q.PivotOn(self._expressions.all(pivot["pivot_expressions"]), listed)
            for pivot, listed in zip(pivots, entries, strict=True)
        )
        return q.PivotRef(source, on, tuple(map(self._item, node["aggregates"])), tuple(node["groups"]), **names)

    def _pivot_entry(self, entry: Json) -> q.Item:
        if entry["star_expr"]:
            return q.Item(self._expressions.read(entry["star_expr"]), entry["alias"])
        if any(value["type"]["id"] != "VARCHAR" or value["is_null"] for value in entry["values"]):
            raise Unsupported("a value of its PIVOT cannot be read")
        values = tuple(Literal(value["value"], is_string=True) for value in entry["values"])
        return q.Item(Call("row", values) if values[1:] else values[0], entry["alias"])


def _refuse_sample(node: Json) -> None:
    if node.get("sample"):
        raise Unsupported("a sample is drawn from all rows at once")
