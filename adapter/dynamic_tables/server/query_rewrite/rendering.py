"""Writes a whole query again, with one dynamic table in place of all that it reads."""

from __future__ import annotations

from collections.abc import Sequence

from dynamic_tables.names import quote
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.binder.scope import Relation
from dynamic_tables.server.query_rewrite.blocks import block_of, numberings_of
from dynamic_tables.server.query_rewrite.matching import answer, select
from dynamic_tables.server.query_rewrite.refusal import Refusal
from dynamic_tables.server.query_rewrite.summary import Summary
from dynamic_tables.syntax.expressions import Literal, all_of, listed


def rewritten(query: Relation, names: Sequence[str], table: Summary) -> str:
    """No source is read beside the table, since the two would show different moments."""
    steps = _Steps(table)
    last = steps.name(query.node)
    qualified = {column: Literal(f"{last}.{column}") for column in query.node.columns}
    items = (f"{qualified[column]} AS {quote(name)}" for column, name in zip(query.columns, names, strict=True))
    order = listed(sort.substitute(qualified) for sort in query.order)
    return f"WITH {listed(steps.written)} {select(items, last)}" + f" ORDER BY {order}" * bool(order)


class _Steps:
    def __init__(self, table: Summary) -> None:
        self.written: list[str] = []
        self._table = table
        self._names: dict[op.Operator, str] = {}

    def name(self, node: op.Operator) -> str:
        if node not in self._names:
            sql = self._sql(node)
            self._names[node] = f"step_{len(self.written) + 1}"
            self.written.append(f"{self._names[node]} AS ({sql})")
        return self._names[node]

    def _sql(self, node: op.Operator) -> str:
        """The table answers as much as it can, and the operators above that run on its answer."""
        try:
            aggregates = block_of(node, {}).keys is not None
        except Refusal:
            return self._operator(node)
        if aggregates != (self._table.block.keys is not None):
            if aggregates:
                return self._operator(node)
            raise Refusal("the query needs rows that it has aggregated", is_for_any_constants=True)
        refusals = []
        for block in numberings_of(node):
            try:
                return answer(block, self._table)
            except Refusal as refusal:
                refusals.append(refusal)
        if sum(isinstance(each, op.Aggregate) for each in op.inputs_first(node)) > 1:
            return self._operator(node)
        raise min(refusals, key=lambda refusal: refusal.is_for_any_constants)

    def _operator(self, node: op.Operator) -> str:
        inputs = [self.name(child) for child in node.inputs]
        computed = {binding.column: binding for binding in node.computed} if isinstance(node, op.Computing) else {}
        items = [computed.get(column, column) for column in node.columns]
        match node:
            case op.Project() | op.Window(conditions=()):
                return select(items, inputs[0])
            case op.Filter():
                return select(items, inputs[0], node.conditions)
            case op.Aggregate():
                return f"{select(items, inputs[0])} GROUP BY {listed(node.keys) or '()'}"
            case op.TopK():
                order = f" ORDER BY {listed(node.order)}" if node.order else ""
                return f"{select(items, inputs[0])}{order} LIMIT {node.limit}"
            case op.Join(kind="inner" | "left" | "semi" | "anti"):
                sides = f"{inputs[0]} AS left_side {node.kind.upper()} JOIN {inputs[1]} AS right_side"
                return select(items, f"{sides} ON {all_of(node.conditions)}")
            case op.UnionAll():
                arms = (zip(arm.values, node.columns, strict=True) for arm in node.arms)
                renamed = ([f"{value} AS {column}" for value, column in arm] for arm in arms)
                return " UNION ALL ".join(map(select, renamed, inputs))
            case op.Clock():
                return select(items, "(SELECT 1)")
            case op.Values():
                rows = listed(f"({row})" for row in node.rows)
                return select(items, f"(VALUES {rows}) AS listed({listed(node.produced)})")
        raise Refusal(
            f"the query has a part that cannot be rewritten: {node.recomputes or type(node).__name__.lower()}"
        )
