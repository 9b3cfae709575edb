"""Reads expressions from DuckDB's parse tree."""

from __future__ import annotations

import re
from collections.abc import Callable

from dynamic_tables.engines.duckdb.parse_tree import Json, ParseTrees
from dynamic_tables.errors import Unsupported
from dynamic_tables.names import fold
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import (
    NULL_SAFE,
    Call,
    Expr,
    Form,
    Labelled,
    Literal,
    Op,
    Over,
    Sort,
    form,
)

_INFIX = {
    "COMPARE_EQUAL": "=",
    "COMPARE_NOTEQUAL": "<>",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
    "COMPARE_DISTINCT_FROM": "IS DISTINCT FROM",
    "COMPARE_NOT_DISTINCT_FROM": NULL_SAFE,
    "CONJUNCTION_AND": "AND",
    "CONJUNCTION_OR": "OR",
}
_PATTERN_OPERATORS = {"~~": "LIKE", "!~~": "NOT LIKE", "~~*": "ILIKE", "!~~*": "NOT ILIKE"}
_TEMPLATES = {
    "OPERATOR_NOT": "(NOT {})",
    "OPERATOR_IS_NULL": "({} IS NULL)",
    "OPERATOR_IS_NOT_NULL": "({} IS NOT NULL)",
    "OPERATOR_TRY": "TRY({})",
    "ARRAY_EXTRACT": "({})[{}]",
}
_CALLS = {"OPERATOR_COALESCE": "coalesce", "GROUPING_FUNCTION": "grouping", "ARRAY_CONSTRUCTOR": "list_value"}
_DIRECTIONS = {"ASCENDING": " ASC", "DESCENDING": " DESC", "ORDER_DEFAULT": ""}
_EXCLUSIONS = {
    "NO_OTHER": "",
    "CURRENT_ROW": " EXCLUDE CURRENT ROW",
    "GROUP": " EXCLUDE GROUP",
    "TIES": " EXCLUDE TIES",
}


class ExpressionReader:
    def __init__(self, trees: ParseTrees, read_query: Callable[[Json], q.Query]) -> None:
        self._trees = trees
        self._read_query = read_query

    def optional(self, node: Json | None) -> Expr | None:
        return self.read(node) if node else None

    def all(self, nodes: list[Json]) -> tuple[Expr, ...]:
        return tuple([self.read(node) for node in nodes])

    def sorts(self, orders: list[Json]) -> tuple[Sort, ...]:
        def direction(order: Json) -> str:
            nulls = "" if order["null_order"] == "ORDER_DEFAULT" else " " + order["null_order"].replace("_", " ")
            return _DIRECTIONS[order["type"]] + nulls

        return tuple(Sort(self.read(order["expression"]), direction(order)) for order in orders)

    def read(self, node: Json) -> Expr:
        match node["class"]:
            case "COLUMN_REF":
                return q.Name(tuple(node["column_names"]))
            case "CONSTANT":
                return self._constant(node)
            case "COMPARISON":
                return Op(_INFIX[node["type"]], self.all([node["left"], node["right"]]))
            case "CONJUNCTION":
                return Op(_INFIX[node["type"]], self.all(node["children"]))
            case "BETWEEN":
                return form("({} BETWEEN {} AND {})", *self.all([node["input"], node["lower"], node["upper"]]))
            case "CAST" | "COLLATE":
                return Form(self._trees.around_child(node), (self.read(node["child"]),))
            case "CASE":
                parts = [check[part] for check in node["case_checks"] for part in ("when_expr", "then_expr")]
                template = "CASE" + " WHEN {} THEN {}" * len(node["case_checks"]) + " ELSE {} END"
                return form(template, *self.all([*parts, node["else_expr"]]))
            case "OPERATOR":
                return self._operator(node["type"], self.all(node["children"]))
            case "FUNCTION":
                return self._function(node)
            case "WINDOW":
                return self._window(node)
            case "LAMBDA":
                return self._lambda(node)
            case "SUBQUERY":
                query = self._read_query(node["subquery"]["node"])
                comparison = _INFIX.get(node["comparison_type"], "=")
                return q.Subquery(node["subquery_type"].lower(), query, self.optional(node["child"]), comparison)
            case "STAR":
                return self._star(node)
            case "POSITIONAL_REFERENCE":
                return q.Position(node["index"])
        raise Unsupported(f"the expression {self._trees.text(node)} cannot be planned")

    def _constant(self, node: Json) -> Literal:
        value = node.get("literal") or {}
        match value.get("kind"):
            case "STRING":
                return Literal(value.get("text", ""), is_string=True)
            case "INTEGER" | "NUMERIC" | "BOOLEAN":
                return Literal(value["text"].upper())
            case "NULL_LITERAL":
                return Literal("NULL")
        return Literal(self._trees.text(node))

    def _operator(self, kind: str, args: tuple[Expr, ...]) -> Expr:
        if kind in _TEMPLATES:
            return form(_TEMPLATES[kind], *args)
        if kind in _CALLS:
            return Call(_CALLS[kind], args)
        match kind, args:
            case "COMPARE_IN" | "COMPARE_NOT_IN", _:
                keyword = "IN" if kind == "COMPARE_IN" else "NOT IN"
                return form(f"({{}} {keyword} ({', '.join(['{}'] * (len(args) - 1))}))", *args)
            case "ARRAY_SLICE", _:
                return Call("array_slice", args)
            case "STRUCT_EXTRACT", (value, Literal(text=name)):
                return q.field_of(value, name)
            case "OPERATOR_UNPACK", (value,):
                return q.Unpack(value)
        raise Unsupported(f"the operator {kind} cannot be planned")

    def _arguments(self, node: Json) -> tuple[Expr, ...]:
        values = self.all([argument["expression"] for argument in node["arguments"]])
        labels = [argument["name"] for argument in node["arguments"]]
        return tuple(Labelled(label, value) if label else value for label, value in zip(labels, values, strict=True))

    def _function(self, node: Json) -> Expr:
        *qualifier, name = node["qualified_name"]["path"]
        args = self._arguments(node)
        if node["export_state"]:
            raise Unsupported("EXPORT_STATE has no change rule")
        if node["is_operator"] and not re.search(r"\w", name) and len(args) in (1, 2):
            return Op(_PATTERN_OPERATORS.get(name, name), args) if args[1:] else Form((f"({name} ", ")"), args)
        name = "count" if fold(name) == "count_star" else fold(name)
        if name == "alias":
            raise Unsupported("alias() reads the name of a column")
        if name == "age" and len(args) == 1 and not qualifier:
            args = (Call("current_date"), *args)
        order = self.sorts(node["order_bys"]["orders"])
        return Call(name, args, node["distinct"], order, self.optional(node["filter"]), qualifier=tuple(qualifier))

    def _window(self, node: Json) -> Call:
        over = Over(self.all(node["partitions"]), self.sorts(node["orders"]), self._frame(node))
        nulls = (" IGNORE NULLS" if node["ignore_nulls"] else " RESPECT NULLS") * node["has_ignore_nulls"]
        return Call(
            "count" if fold(node["function_name"]) == "count_star" else fold(node["function_name"]),
            self._arguments(node),
            node["distinct"],
            self.sorts(node["arg_orders"]),
            self.optional(node["filter_expr"]),
            over,
            nulls,
        )

    def _frame(self, node: Json) -> Expr | None:
        start, end, exclusion = node["start"], node["end"], _EXCLUSIONS[node["exclude_clause"]]
        if (start, end, exclusion) == ("UNBOUNDED_PRECEDING", "CURRENT_ROW_RANGE", ""):
            return None
        unit = next((u for u in ("RANGE", "GROUPS") if start.endswith(u) or end.endswith(u)), "ROWS")
        bounds = [
            re.sub(r"_(ROWS|RANGE|GROUPS)$", "", bound).replace("EXPR", "{}").replace("_", " ")
            for bound in (start, end)
        ]
        offsets = self.all([node[key] for key in ("start_expr", "end_expr") if node[key]])
        return form(f"{unit} BETWEEN {bounds[0]} AND {bounds[1]}{exclusion}", *offsets)

    def _lambda(self, node: Json) -> Expr:
        left, body = self.read(node["lhs"]), self.read(node["expr"])
        if node["syntax_type"] == "SINGLE_ARROW":
            return Op("->", (left, body))
        return q.Lambda(tuple(name.parts[0] for name in left.walk() if isinstance(name, q.Name)), body)

    def _star(self, node: Json) -> q.Star:
        def parts(column: Json) -> q.Parts:
            return tuple(filter(None, (column.get("table"), column["column"])))

        return q.Star(
            table=node["relation_name"],
            exclude=(
                *((name,) for name in node["exclude_list"]),
                *map(parts, node["qualified_exclude_list"]),
            ),
            replace=tuple((entry["key"], self.read(entry["value"])) for entry in node["replace_list"]),
            rename=tuple((parts(entry["key"]), entry["value"]) for entry in node["rename_list"]),
            is_columns=node["columns"],
            selector=self.optional(node["expr"]),
        )
