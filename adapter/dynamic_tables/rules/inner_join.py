"""d(A join B) = dA join B + (A - dA) join dB. Neither input is copied."""

from __future__ import annotations

from dynamic_tables.plan.operators import Clock, is_single_row
from dynamic_tables.rules.changes import SIGN, Delta, Reach
from dynamic_tables.rules.join import JoinRule
from dynamic_tables.rules.script import select, union_all


class InnerJoinRule(JoinRule):
    def reach(self) -> Reach | None:
        node = self.node
        if node.conditions or not is_single_row(node.right) or isinstance(node.right, Clock):
            return None
        if is_single_row(node.left) or not self.program.settled(node.right):
            return None
        # The rows above a state are not counted, so there it only gives the reason.
        return Reach(self.program.extents[node.left].rows, "a value that is joined to every row changed")

    def delta(self) -> Delta | None:
        node, script = self.node, self.script
        is_one_sided = not all(map(self.program.delta, node.inputs))
        left = self.change_of(node.left, node.right, read_once=is_one_sided and self.joins_directly(node.right))
        right = self.change_of(node.right, node.left, read_once=is_one_sided and self.joins_directly(node.left))
        terms = []
        if left:
            terms.append(self.paired(left, self.partners(node.right, left.relation), [f"l.{SIGN}"]))
        if right:
            terms.append(self._with_earlier_left(left, right))
        if not terms:
            return None
        relation = script.view("join changes", union_all(terms))
        inserts_only = all(change.inserts_only for change in (left, right) if change)
        if left and right:
            # The terms pair rows that never existed together. Those must cancel before any expression sees them.
            net = self.program.settle("join net", node.columns, Delta(relation), self.subject)
            return net and Delta(net.relation, inserts_only, net.rows)
        return Delta(relation, inserts_only)

    def _with_earlier_left(self, left: Delta | None, right: Delta) -> str:
        columns, now = self.node.left.columns, self.partners(self.node.left, right.relation)
        if not left:
            return self.paired(now, right, [f"r.{SIGN}"])
        signed = [select([*columns, f"1 AS {SIGN}"], now), select([*columns, f"-{SIGN} AS {SIGN}"], left.relation)]
        earlier = self.script.view(f"{self.program.rules[self.node.left].hint} before", union_all(signed))
        return self.paired(earlier, right, [f"l.{SIGN} * r.{SIGN} AS {SIGN}"])
