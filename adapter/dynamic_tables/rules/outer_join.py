"""Left, semi, anti, mark and ASOF joins. Each left row's result depends only on itself and its matches.

With T the left rows that match a row of dB:  d f(A, B) = f(T, B) + f(dA - T, B').
No state is kept: B' is rebuilt from B and dB, for the keys at hand.
A key at which B both lost and gained rows has partners before and after, so there a left join changes as an inner one.
"""

from __future__ import annotations

from dynamic_tables.plan.types import equal_means_same
from dynamic_tables.rules.changes import SIGN, Delta, is_large_change, probe, same_keys
from dynamic_tables.rules.join import JoinRule
from dynamic_tables.rules.script import Table, select, union_all
from dynamic_tables.syntax.expressions import Column

_FEW_TOUCHED = 10


class OuterJoinRule(JoinRule):
    def delta(self) -> Delta | None:
        node, script = self.node, self.script
        left, right = self.change_of(node.left, node.right), self.change_of(node.right, node.left)
        if not right:
            if not left:
                return None
            query = self.paired(left, self.right_partners(left.relation), [f"l.{SIGN}"])
            return Delta(script.view("join changes", query), left.inserts_only)
        if left or right.inserts_only or right.rows is None or not self._right_keys:
            return self._joined_again(left, right)
        replaced, rest = self._split(right)
        change = rest and self._joined_again(None, rest)
        if not replaced:
            return change
        pairs = self.paired(self.partners(node.left, replaced.relation), replaced, [f"r.{SIGN}"], "inner")
        arms = [pairs, select([*node.columns, SIGN], change.relation)] if change else [pairs]
        return Delta(script.view("join changes", union_all(arms)))

    @property
    def _right_keys(self) -> list[Column]:
        """Of a left join on keys alone, if right rows that agree in them have the same partners."""
        node, collated = self.node, self.program.collated
        keys = [k.right for k in node.keys if isinstance(k.right, Column) and equal_means_same(k.right.type, collated)]
        return keys if self.dialect.joins_prune and node.kind == "left" and len(keys) == len(node.conditions) else []

    def _split(self, right: Delta) -> tuple[Delta | None, Delta | None]:
        """A settled change, into the part whose keys both lost and gained rows, and the rest."""
        script, keys, items = self.script, self._right_keys, [*self.node.right.columns, SIGN]
        query = f"{select(keys, right.relation, group_by=keys)}\nHAVING min({SIGN}) < max({SIGN})"
        replaced_keys = same_keys(script.view("replaced keys", query), keys)
        assert replaced_keys
        is_replaced = self.dialect.matches(replaced_keys)
        purpose = "Keep the changed right rows that may give a left row its first partner, or take its last."
        rest = script.table("right rest", select(items, right.relation, f"NOT {is_replaced}"), purpose)
        if rest.rows in (0, right.rows):
            return (None, right) if rest.rows else (right, None)
        replaced = script.view("right replaced", select(items, right.relation, is_replaced))
        return Delta(replaced), Delta(rest.name, rows=rest.rows)

    def _joined_again(self, left: Delta | None, right: Delta) -> Delta | None:
        node, script, program, columns = self.node, self.script, self.program, self.node.left.columns
        touched = self._touched(right)
        if not touched.rows and not left:
            return None
        earlier = self._without(left, touched)
        sides = [touched.name, *([earlier.relation] if earlier and left else [])]
        asking = script.view("left to look up", union_all(select(columns, side) for side in sides))
        purpose = "Look up the right rows that the affected and the changed left rows match now."
        partners = script.gather("right after", select(node.right.columns, self.right_partners(asking)), purpose)
        terms = [self.paired(Delta(touched.name, rows=touched.rows), partners, [f"1 AS {SIGN}"])]
        if earlier:
            before = program.before(node.right.columns, partners, self._relevant(right, asking))
            terms.append(self.paired(earlier, before, [f"l.{SIGN}"]))
        change = Delta(script.view("after minus before", union_all(terms)))
        return program.settle("join net", node.columns, change, self.subject)

    def _touched(self, right: Delta) -> Table:
        node, candidates = self.node, self.left_partners(right.relation)
        by_sorting, matching = self.sorted_if_busy("semi", candidates, right, node.left.columns), ""
        if len(node.keys) < len(node.conditions):
            candidates, matching = self.exists(candidates, right.relation)
        query = by_sorting or select(node.left.columns, f"{candidates} AS l", matching)
        return self.script.table("affected left", query, "Find the join's left rows that match a changed right row.")

    def _without(self, left: Delta | None, touched: Table) -> Delta | None:
        """dA - T. It is netted only if that may cancel a good part of it."""
        if left and not touched.rows:
            return left
        columns = self.node.left.columns
        arms = [select([*columns, f"-1 AS {SIGN}"], touched.name)]
        arms += [select([*columns, SIGN], left.relation)] if left else []
        earlier = Delta(self.script.view("changes minus affected", union_all(arms)))
        if not left or touched.rows * _FEW_TOUCHED < (left.rows or 0):
            return earlier
        return self.program.settle("left net", columns, earlier, "the left rows, less the affected ones")

    def _relevant(self, right: Delta, left_rows: str) -> Delta:
        """Of a large change on the right, the part that those left rows can match."""
        if right.rows is not None and not is_large_change(right.rows):
            return right
        return Delta(self.restricted(right.relation, probe(left_rows, (key.flipped for key in self.node.keys))))
