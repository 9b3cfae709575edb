"""d(A + B) = dA + dB."""

from __future__ import annotations

from dataclasses import replace

from dynamic_tables.plan import operators as op
from dynamic_tables.rules.changes import SIGN, Delta, Probe, probe
from dynamic_tables.rules.rule import Rule
from dynamic_tables.rules.script import select, union_all
from dynamic_tables.syntax.expressions import Binding, Row


class UnionAllRule(Rule[op.UnionAll]):
    hint = "union"
    subject = "the union"

    def rows(self, wanted: Probe | None) -> str:
        if wanted and self._mixes_collations and (plain := _without_text(wanted)) != wanted:
            return self.restricted(self.program.rows(self.node, plain), wanted)
        arms = [
            select(self._items(arm), self.program.rows(child, wanted and self._lowered(wanted, arm)))
            for child, arm in zip(self.node.inputs, self.node.arms, strict=True)
        ]
        return self.script.view(self.hint, union_all(arms))

    def delta(self) -> Delta | None:
        pairs = zip(self.node.inputs, self.node.arms, strict=True)
        changed = [(change, arm) for child, arm in pairs if (change := self.program.delta(child))]
        if not changed:
            return None
        arms = [select([*self._items(arm), SIGN], change.relation) for change, arm in changed]
        if self._mixes_collations:
            arms.append(select([*self.node.columns, f"1 AS {SIGN}"], self.program.rows(self.node), "FALSE"))
        return Delta(self.script.view("union changes", union_all(arms)), all(c.inserts_only for c, _ in changed))

    @property
    def _mixes_collations(self) -> bool:
        """One arm's collation holds for the text of all, so no arm can be read apart from the others."""
        return self.program.collated and any("VARCHAR" in column.type for column in self.node.columns)

    def _items(self, arm: Row) -> list[Binding]:
        return [Binding(column, value) for column, value in zip(self.node.columns, arm.values, strict=True)]

    def _lowered(self, wanted: Probe, arm: Row) -> Probe:
        values = dict(zip(self.node.columns, arm.values, strict=True))
        return replace(wanted, keys=tuple(replace(key, left=key.left.substitute(values)) for key in wanted.keys))


def _without_text(wanted: Probe) -> Probe | None:
    return probe(wanted.relation, (key for key in wanted.keys if all("VARCHAR" not in c.type for c in key.left.uses)))
