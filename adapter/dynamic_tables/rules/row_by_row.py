"""Filter, project and unnest: d f(A) = f(dA)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dynamic_tables.plan import operators as op
from dynamic_tables.plan.operators import Equality
from dynamic_tables.rules.rule import RowByRow
from dynamic_tables.rules.script import select
from dynamic_tables.syntax.expressions import Column, all_of, listed


class FilterRule(RowByRow[op.Filter]):
    hint = "filtered"

    def apply(self, relation: str, carried: Sequence[str]) -> str:
        return select([*self.node.columns, *carried], relation, all_of(self.node.conditions))

    def lowered(self, key: Equality) -> Equality | None:
        # The filter may be what keeps an expression from failing.
        return key if isinstance(key.left, Column) else None


class ProjectRule(RowByRow[op.Project]):
    hint = "computed"

    def apply(self, relation: str, carried: Sequence[str]) -> str:
        computed = {binding.column: binding for binding in self.node.computed}
        return select([*(computed.get(column, column) for column in self.node.columns), *carried], relation)

    def lowered(self, key: Equality) -> Equality | None:
        values = {binding.column: binding.value for binding in self.node.computed if binding.value.uses}
        if not isinstance(key.left, Column):
            values = {column: value for column, value in values.items() if isinstance(value, Column)}
        return super().lowered(replace(key, left=key.left.substitute(values)))


class UnnestRule(RowByRow[op.Unnest]):
    hint = "unnested"

    def apply(self, relation: str, carried: Sequence[str]) -> str:
        node = self.node
        kept = [*(column for column in node.columns if column not in node.produced), *carried]
        spread = select([*kept, *node.calls], relation)
        return select([*node.columns, *carried], f"({spread}) AS spread({listed([*kept, *node.produced])})")


class TableFunctionRule(RowByRow[op.TableFunction]):
    hint = "expanded"

    def apply(self, relation: str, carried: Sequence[str]) -> str:
        node = self.node
        call = f"{node.call}{' WITH ORDINALITY' * node.ordinality} AS called({listed(node.produced)})"
        joined = f"LEFT JOIN {call} ON TRUE" if node.keeps_unmatched else f"CROSS JOIN {call}"
        return select([*node.columns, *carried], f"{relation}\n{joined}")
