"""d store(A) = dA, which is also applied to the stored copy."""

from __future__ import annotations

from dynamic_tables.plan import operators as op
from dynamic_tables.rules.changes import Delta, Probe
from dynamic_tables.rules.rule import Stateful
from dynamic_tables.rules.script import select


class StoreRule(Stateful[op.Store]):
    hint = "stored"
    subject = "an intermediate result"

    def compute(self, wanted: Probe | None) -> str:
        return select(self.node.columns, self.program.rows(self.node.input, wanted))

    def delta(self) -> Delta | None:
        columns = self.node.columns
        change = self.program.narrowed(self.node.input, columns)
        if change:
            self.dialect.apply(self.script, self.state, {c.name: c for c in columns}, change, self.program.collated)
        return change
