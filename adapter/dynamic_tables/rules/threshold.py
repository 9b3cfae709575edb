"""A filter that compares each row with one moving row: the clock, or a scalar subquery.

d filter(A, b) = filter(dA, b') + the rows of A on which b and b' disagree.
"""

from __future__ import annotations

from dynamic_tables.plan.operators import equality
from dynamic_tables.plan.types import equal_means_same, is_float
from dynamic_tables.rules.changes import SIGN, Delta
from dynamic_tables.rules.outer_join import OuterJoinRule
from dynamic_tables.rules.script import select, union_all
from dynamic_tables.syntax.expressions import Binding, Column, Op, all_of


class ThresholdRule(OuterJoinRule):
    def delta(self) -> Delta | None:
        node, script = self.node, self.script
        moved = self.program.settled(node.right)
        if not moved:
            return super().delta()
        earlier = {column: Column(f"_was_{column}", column.type) for column in node.right.columns}
        now = script.view("bound after", select(node.right.columns, moved.relation, f"{SIGN} > 0"))
        was = script.view("bound before", select(node.right.columns, moved.relation, f"{SIGN} < 0"))
        renamed = script.view("bound before renamed", select([Binding(new, old) for old, new in earlier.items()], was))

        test = all_of(node.conditions)
        sign = f"CASE WHEN {test} THEN 1 ELSE 0 END - CASE WHEN {test.substitute(earlier)} THEN 1 ELSE 0 END"
        rows = f"{self.program.rows(node.left)} CROSS JOIN {now} CROSS JOIN {renamed}"
        terms = [select([*node.columns, f"{sign} AS {SIGN}"], rows, f"{self._between_bounds(moved)}{sign} <> 0")]
        if left := self.program.delta(node.left):
            terms.append(self.joined(left.relation, was, [f"l.{SIGN}"]))
        change = Delta(script.view("crossing rows", union_all(terms)))
        return self.program.settle("filter net", node.columns, change, "the rows that pass the moving bound")

    def _between_bounds(self, moved: Delta) -> str:
        """For x > b, only rows between the two bounds can cross. Saying so lets the scan skip the rest."""
        node = self.node
        test = node.conditions[0] if len(node.conditions) == 1 else None
        if not isinstance(test, Op) or test.symbol not in ("<", "<=", ">", ">="):
            return ""
        sides = equality(Op("=", test.args), node.left.offered, node.right.offered)
        if not sides or not all(equal_means_same(c.type, collated=True) or is_float(c.type) for c in test.uses):
            return ""
        bounds = select(["count(*)"], moved.relation, f"{sides.right} = {sides.right}")
        purpose = "Check that the bound has a value before and after. If not, the next step reads every row."
        if self.script.row(bounds, purpose) not in (None, (2,)):
            return ""
        low, high = (f"(SELECT {end}({sides.right}) FROM {moved.relation})" for end in ("min", "max"))
        return f"{sides.left} >= {low} AND {sides.left} <= {high} AND "
