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


class RunningTotalsRule(Stateful[op.Aggregate]):
    hint = "totals"

    @property
    def keys(self) -> op.Columns:
        return self.node.keys

    @cached_property
    def _parts(self) -> dict[Column, tuple[list[Total], str]]:
        return {binding.column: totals_of(binding, self.dialect) for binding in self.node.computed}

    @cached_property
    def _totals(self) -> list[Total]:
        rows = added(ROWS, "count(*)")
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

    def output(self, state: str) -> str:
        results = [f"{result} AS {column}" for column, (_, result) in self._parts.items()]
        return self.script.view("results", select([*self.node.keys, *results], state))

    def delta(self) -> Delta | None:
        node, script = self.node, self.script
        has_extremes = any(total.stale and not total.stale_on_insert for total in self._totals)
        change = self.program.delta(node.input)
        if change and has_extremes and not change.inserts_only:
            change = self.program.settled(node.input)
        if not change or not (batch := script.table("batch totals", self._partials(change.relation, SIGN))).rows:
            return None
        touched = same_keys(batch.name, node.keys)
        before = self.dialect.take_state(script, self.state, touched)
        after = self._merged(before, batch.name, change.inserts_only)
        self.dialect.put_state(script, self.state, touched, after)
        signed = [
            select([*node.columns, f"{sign} AS {SIGN}"], self.output(rows)) for sign, rows in ((1, after), (-1, before))
        ]
        return Delta(script.view("group changes", union_all(signed)))

    def _partials(self, relation: str, *more_keys: str) -> str:
        keys = [*self.node.keys, *more_keys]
        return select([*keys, *(f"{total.partial} AS {total.name}" for total in self._totals)], relation, group_by=keys)

    def _merged(self, before: str, batch: str, inserts_only: bool) -> str:
        keys, script = self.node.keys, self.script
        both = union_all([select([*self._stored, f"0 AS {SIGN}"], before), select([*self._stored, SIGN], batch)])
        doubts = [total.stale for total in self._totals if total.stale and (total.stale_on_insert or not inserts_only)]
        items = [*keys, *(f"{total.merged} AS {total.name}" for total in self._totals)]
        items += [f"coalesce({' OR '.join(doubts)}, FALSE) AS _stale"] if doubts else []
        merged = script.table("totals merged", select(items, script.view("partials", both), group_by=keys)).name
        alive = f"{ROWS} > 0" if keys else "TRUE"
        if not doubts or not (stale := script.table("stale groups", select(keys, merged, f"_stale AND {alive}"))).rows:
            return script.view("totals after", select(self._stored, merged, alive))
        arms = [
            select(self._stored, merged, f"NOT _stale AND {alive}"),
            self.compute(same_keys(stale.name, keys)),
        ]
        return script.table("totals after", union_all(arms)).name
