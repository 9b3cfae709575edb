"""top(A) = top(stored rows + inserts), unless a stored row was deleted: then the next best may be anywhere."""

from __future__ import annotations

from collections.abc import Sequence

from dynamic_tables.plan import operators as op
from dynamic_tables.rules.changes import SIGN, Delta, Probe
from dynamic_tables.rules.rule import Stateful
from dynamic_tables.rules.script import select, union_all
from dynamic_tables.syntax.expressions import listed

_COUNT_KEPT = "Count the top rows that stay. If one was deleted, the next step ranks all rows of the input instead."


class TopKRule(Stateful[op.TopK]):
    hint = "top rows"
    subject = "the top rows"

    def compute(self, wanted: Probe | None) -> str:
        return self._top(self.program.rows(self.node.input))

    def delta(self) -> Delta | None:
        columns, script = self.node.columns, self.script
        if not self._reaches_top(self.program.delta(self.node.input)):
            return None
        if not (change := self.program.narrowed(self.node.input, columns)):
            return None
        kept = self.state
        if not change.inserts_only:
            undo = script.view("deleted", select([*columns, f"1 AS {SIGN}"], change.relation, f"{SIGN} < 0"))
            kept = self.program.before(columns, self.state, Delta(undo))
            counts = script.row(
                f"SELECT (SELECT count(*) FROM {kept}), (SELECT count(*) FROM {self.state})", _COUNT_KEPT
            )
            if counts and counts[0] < counts[1] == self.node.limit:
                return self.recomputed(None, "Rank all rows again, since a top row was deleted.")
        arms = [
            select([*columns, f"0 AS {SIGN}"], kept),
            select([*columns, SIGN], change.relation, f"{SIGN} > 0"),
        ]
        # Among ties, a stored row keeps its place.
        fresh = self._top(script.view("candidates", union_all(arms)), SIGN)
        purpose = "Rank the new rows together with the top rows that stay."
        return self.replace(None, script.gather("top rows after", fresh, purpose))

    def _reaches_top(self, change: Delta | None) -> bool:
        """Most changes rank below every stored row. The deletion of a stored row ranks just before it."""
        if not change:
            return False
        columns, script = self.node.columns, self.script
        arms = [select([*columns, f"0 AS {SIGN}"], self.state), select([*columns, SIGN], change.relation)]
        best = script.view("best", self._top(script.view("candidates", union_all(arms)), SIGN, carried=[SIGN]))
        purpose = "Count the changed rows that rank among the top rows. If none does, they stay as they are."
        return script.row(select(["count(*)"], best, f"{SIGN} <> 0"), purpose) != (0,)

    def _top(self, relation: str, *ties: str, carried: Sequence[str] = ()) -> str:
        order, items = listed([*self.node.order, *(f"{tie} ASC" for tie in ties)]), [*self.node.columns, *carried]
        return select(items, relation) + (order and f"\nORDER BY {order}") + f"\nLIMIT {self.node.limit}"
