"""totals(A) = totals(A') + totals(inserts) - totals(deletes), group by group.

Only a group that lost its minimum or maximum, or whose float sum needs it, reads its rows again.
"""

from __future__ import annotations

from functools import cached_property

from dynamic_tables.plan import operators as op
from dynamic_tables.rules.changes import SIGN, Delta, Probe, same_keys
from dynamic_tables.rules.rule import Stateful
from dynamic_tables.rules.script import select, union_all
from dynamic_tables.rules.totals import ROWS, Total, added, totals_of
from dynamic_tables.syntax.expressions import Column

_DRIFT = "a group has fewer rows than were deleted from it"
_FIND_STALE = "Find the groups that lost their minimum or maximum, or whose float sum must be added up again."


class RunningTotalsRule(Stateful[op.Aggregate]):
    hint = "totals"
    subject = "the totals of each group"

    @property
    def keys(self) -> op.Columns:
        return self.node.keys

    @cached_property
    def _parts(self) -> dict[Column, tuple[list[Total], str]]:
        return {binding.column: totals_of(binding, self.dialect) for binding in self.node.computed}

    @cached_property
    def _totals(self) -> list[Total]:
        rows = added(ROWS, "count(*)", self.dialect)
        failure = self.script.executor.inspector.failure(_DRIFT)
        checked = f"CASE WHEN {rows.merged} < 0 THEN {failure} ELSE {rows.merged} END"
        totals = [
            Total(ROWS, rows.partial, checked),
            *(t for totals, _ in self._parts.values() for t in totals),
        ]
        return list(dict.fromkeys(totals))

    @cached_property
    def _stored(self) -> list[str]:
        return [*map(str, self.node.keys), *(total.name for total in self._totals)]

    def compute(self, wanted: Probe | None) -> str:
        return self._partials(self.program.rows(self.node.input, wanted))

    @cached_property
    def _results(self) -> dict[Column, str]:
        """The select item for each key and each aggregate, over the totals."""
        computed = {column: f"{result} AS {column}" for column, (_, result) in self._parts.items()}
        return {key: str(key) for key in self.node.keys} | computed

    def output(self, state: str) -> str:
        return self.script.view("groups", select(self._results.values(), state))

    def delta(self) -> Delta | None:
        node, script = self.node, self.script
        has_extremes = any(total.stale and not total.stale_on_insert for total in self._totals)
        change = self.program.delta(node.input)
        if change and has_extremes and not change.inserts_only:
            change = self.program.settled(node.input)
        if not change:
            return None
        purpose = "Total the rows that came, and those that went, for each group."
        if not (batch := script.table("change totals", self._partials(change.relation, SIGN), purpose)).rows:
            return None
        touched = same_keys(batch.name, node.keys)
        before = self.dialect.take_state(script, self.state, touched)
        after = self._merged(before, batch.name, change.inserts_only)
        self.dialect.put_state(script, self.state, touched, after)
        items = [self._results[column] for column in node.columns]
        signed = [select([*items, f"1 AS {SIGN}"], after), select([*items, f"-1 AS {SIGN}"], before)]
        return Delta(script.view("groups after minus before", union_all(signed)))

    def _partials(self, relation: str, *more_keys: str) -> str:
        keys = [*self.node.keys, *more_keys]
        if needed := [total.needs for total in self._totals if total.needs]:
            relation = self.script.view("floats rounded", select(["*", *needed], relation))
        return select([*keys, *(f"{total.partial} AS {total.name}" for total in self._totals)], relation, group_by=keys)

    def _merged(self, before: str, batch: str, inserts_only: bool) -> str:
        keys, script = self.node.keys, self.script
        both = union_all([select([*self._stored, f"0 AS {SIGN}"], before), select([*self._stored, SIGN], batch)])
        doubts = [total.stale for total in self._totals if total.stale and (total.stale_on_insert or not inserts_only)]
        items = [*keys, *(f"{total.merged} AS {total.name}" for total in self._totals)]
        items += [f"coalesce({' OR '.join(doubts)}, FALSE) AS _stale"] if doubts else []
        query = select(items, script.view("before and changes", both), group_by=keys)
        merged = script.gather("totals merged", query, "Add what came to the stored totals, and subtract what went.")
        alive = f"{ROWS} > 0" if keys else "TRUE"
        stale = (
            script.table("stale groups", select(keys, merged, f"_stale AND {alive}"), _FIND_STALE) if doubts else None
        )
        if not stale or not stale.rows:
            return script.view("totals after", select(self._stored, merged, alive))
        arms = [
            select(self._stored, merged, f"NOT _stale AND {alive}"),
            self.compute(same_keys(stale.name, keys)),
        ]
        return script.gather(
            "totals after", union_all(arms), "If there are any, total those groups again from their rows."
        )
