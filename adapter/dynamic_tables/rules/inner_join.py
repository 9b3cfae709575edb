"""d(A join B) = dA join B + A join dB - dA join dB. Neither input is copied."""

from __future__ import annotations

from dynamic_tables.rules.changes import SIGN, Delta
from dynamic_tables.rules.join import JoinRule
from dynamic_tables.rules.script import union_all


class InnerJoinRule(JoinRule):
    def delta(self) -> Delta | None:
        left, right = map(self.program.settled, self.node.inputs)
        terms = []
        if left:
            terms.append(self.joined(left.relation, self.right_partners(left.relation), [f"l.{SIGN}"]))
        if right:
            terms.append(self.joined(self.left_partners(right.relation), right.relation, [f"r.{SIGN}"]))
        if left and right:
            terms.append(self.joined(left.relation, right.relation, [f"-l.{SIGN} * r.{SIGN} AS {SIGN}"]))
        if not terms:
            return None
        relation = self.script.view("join changes", union_all(terms))
        inserts_only = all(change.inserts_only for change in (left, right) if change)
        if left and right:
            # The terms pair rows that never existed together. Those must cancel before any expression sees them.
            net = self.program.settle("join changes", self.node.columns, Delta(relation))
            return net and Delta(net.relation, inserts_only, net.rows)
        return Delta(relation, inserts_only)
