"""Left, semi, anti, mark and ASOF joins. Each left row's result depends only on itself and its matches.

With T the left rows that match a row of dB:  d f(A, B) = f(T, B) + f(dA - T, B').
No state is kept: B' is rebuilt from B and dB, for the keys at hand.
"""

from __future__ import annotations

from dynamic_tables.rules.changes import SIGN, Delta
from dynamic_tables.rules.join import JoinRule
from dynamic_tables.rules.script import select, union_all


class OuterJoinRule(JoinRule):
    def delta(self) -> Delta | None:
        node, script, program = self.node, self.script, self.program
        left, right = map(program.settled, node.inputs)
        if not right:
            if not left:
                return None
            query = self.joined(left.relation, self.right_partners(left.relation), [f"l.{SIGN}"])
            return Delta(script.view("join changes", query), left.inserts_only)

        columns = node.left.columns
        candidates = f"{self.left_partners(right.relation)} AS l"
        touched = script.table("touched rows", select(columns, candidates, self.exists(right.relation)))
        if not touched.rows and not left:
            return None
        undone = [select([*columns, f"-1 AS {SIGN}"], touched.name)]
        undone += [select([*columns, SIGN], left.relation)] if left else []
        earlier = program.settle("earlier rows", columns, Delta(script.view("undone", union_all(undone))))

        sides = [touched.name, *([earlier.relation] if earlier else [])]
        asking = script.view("rows at hand", union_all(select(columns, side) for side in sides))
        partners = script.gather("partners", select(node.right.columns, self.right_partners(asking)))
        terms = [self.joined(touched.name, partners, [f"1 AS {SIGN}"])]
        if earlier:
            terms.append(
                self.joined(earlier.relation, program.before(node.right.columns, partners, right), [f"l.{SIGN}"])
            )
        return program.settle("join changes", node.columns, Delta(script.view("both times", union_all(terms))))
