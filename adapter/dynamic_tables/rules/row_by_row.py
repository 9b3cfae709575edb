"""Filter, project and unnest: d f(A) = f(dA)."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from dynamic_tables.plan import operators as op
from dynamic_tables.plan.operators import Equality
from dynamic_tables.plan.types import is_text
from dynamic_tables.rules.changes import Probe
from dynamic_tables.rules.rule import RowByRow
from dynamic_tables.rules.script import select
from dynamic_tables.syntax.expressions import Column, Expr, all_of, listed

_SEARCH = re.compile(r"LIKE|SIMILAR|GLOB|~|\w\(")
_MOST_EARLY_CONDITIONS = 2


class FilterRule(RowByRow[op.Filter]):
    hint = "filtered"
    subject = "the filtered rows"

    def apply(self, relation: str, carried: Sequence[str]) -> str:
        return select([*self.node.columns, *carried], relation, all_of(self.node.conditions))

    def lowered(self, key: Equality) -> Equality | None:
        # The filter may be what keeps an expression from failing.
        return key if isinstance(key.left, Column) else None

    def rows(self, wanted: Probe | None) -> str:
        node, script = self.node, self.script
        early = tested_in_scan(node)
        if not wanted or early == node.conditions or not all(map(self.lowered, wanted.keys)):
            return super().rows(wanted)
        found = select(node.input.columns, self.program.rows(node.input, wanted), all_of(early))
        late = all_of(node.conditions[len(early) :])
        return script.view(self.hint, select(node.columns, script.view("looked up", self.dialect.fenced(found)), late))


def tested_in_scan(node: op.Filter) -> tuple[Expr, ...]:
    """The conditions worth testing before a look-up has narrowed the rows down.

    A search in text costs more than the look-up. And many conditions make an optimizer take a table for small.
    """

    def is_cheap(condition: Expr) -> bool:
        return not (any(is_text(column.type) for column in condition.uses) and _SEARCH.search(str(condition)))

    return tuple(takewhile(is_cheap, node.conditions))[:_MOST_EARLY_CONDITIONS]


class ProjectRule(RowByRow[op.Project]):
    hint = "computed"
    subject = "the computed rows"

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
    subject = "the unnested rows"

    def apply(self, relation: str, carried: Sequence[str]) -> str:
        node = self.node
        kept = [*(column for column in node.columns if column not in node.produced), *carried]
        spread = select([*kept, *node.calls], relation)
        return select([*node.columns, *carried], f"({spread}) AS spread({listed([*kept, *node.produced])})")


class TableFunctionRule(RowByRow[op.TableFunction]):
    hint = "expanded"
    subject = "the expanded rows"

    def apply(self, relation: str, carried: Sequence[str]) -> str:
        node = self.node
        call = f"{node.call}{' WITH ORDINALITY' * node.ordinality} AS called({listed(node.produced)})"
        joined = f"LEFT JOIN {call} ON TRUE" if node.keeps_unmatched else f"CROSS JOIN {call}"
        return select([*node.columns, *carried], f"{relation}\n{joined}")
