"""state_ttl: the state of the plan's last keyed operator is dropped for keys that have been idle.

A change to a key without state computes the key again from the input. What it retracts is what the table
itself holds for the key, so the result never depends on a computation repeating exactly.
"""

from __future__ import annotations

from typing import Any

from dynamic_tables.catalog.records import Record
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.plan import Plan
from dynamic_tables.rules.changes import SIGN, Delta, Probe, same_keys
from dynamic_tables.rules.program import Program
from dynamic_tables.rules.rule import Stateful, Wrapper
from dynamic_tables.rules.script import select, union_all
from dynamic_tables.syntax.expressions import Column


def visible_keys(plan: Plan) -> tuple[op.Aggregate | op.Window, dict[Column, str]] | None:
    """The plan's last keyed operator, and the table's name for each key of it that the table shows."""
    node = plan.root
    names = dict(zip(plan.outputs, plan.names, strict=True))
    while isinstance(node, op.Project | op.Filter):
        renames = node.computed if isinstance(node, op.Project) else ()
        names |= {b.value: names[b.column] for b in renames if isinstance(b.value, Column) and b.column in names}
        node = node.input
    if not isinstance(node, op.Aggregate | op.Window):
        return None
    return node, {key: names[key] for key in node.keys if key in names}


def expire_idle_state(program: Program, record: Record, now: float) -> ExpiringState | None:
    """Wraps the rule of the last keyed operator, if the table shows all of its keys."""
    node, names = visible_keys(program.plan) or (None, {})
    if not node or not node.keys or len(names) < len(node.keys):
        return None
    rule = program.rules[node]
    assert isinstance(rule, Stateful)
    program.rules[node] = expiring = ExpiringState(record, rule, names, now)
    return expiring


class ExpiringState(Wrapper):
    def __init__(self, record: Record, stateful: Stateful[Any], names: dict[Column, str], now: float) -> None:
        super().__init__(stateful)
        self.names = names
        self.revived: str | None = None
        """A relation of the keys that had no state in this refresh."""
        self._stateful = stateful
        self._keys = tuple(names)
        self._storage = record.progress.storage
        self._now = now
        self._touched = self.script.executor.internal(f"state_{record.id}_touched")

    def build(self) -> None:
        self.inner.build()
        self.dialect.create_state(
            self.script, self._touched, self._stamped(self._stateful.state), "when each key last changed"
        )
        self._storage.idle_since = self._now

    def delta(self) -> Delta | None:
        node, script, program = self.node, self.script, self.program
        change = program.settled(node.input)
        if not change:
            return self.inner.delta()
        is_known = self.dialect.matches(self._among(self._touched))
        revived = script.table(
            "keys without state",
            select(self._keys, change.relation, f"NOT {is_known}", self._keys),
            "Find the changed keys that have no state.",
        )
        rest = script.table(
            "keys with state", select(["*"], change.relation, is_known), "Keep the changes to the other keys."
        )
        program.withhold(node.input, Delta(rest.name, change.inserts_only, rest.rows) if rest.rows else None)
        merged = self.inner.delta()
        stamped = script.view("touched", self._stamped(change.relation))
        self.dialect.replace_state(script, self._touched, self._among(change.relation), stamped)
        self._storage.idle_since = self._storage.idle_since or self._now
        if not revived.rows:
            return merged
        self.revived = revived.name
        fresh = script.table(
            "revived",
            self._stateful.compute(self._among(revived.name)),
            "Compute the keys without state from their rows.",
        ).name
        self.dialect.replace_state(script, self._stateful.state, self._among(revived.name), fresh)
        arms = [select([*node.columns, f"1 AS {SIGN}"], self._stateful.output(fresh))]
        arms += [select([*node.columns, SIGN], merged.relation)] if merged else []
        return Delta(script.view("changes", union_all(arms)))

    def expire(self, seconds: float) -> bool:
        """Whether any state was dropped."""
        cutoff, script = self._now - seconds, self.script
        if (self._storage.idle_since or cutoff) >= cutoff:
            return False
        idle = script.table(
            "idle keys",
            select(self._keys, self._touched, f"_touched_at < {cutoff}"),
            "Find the keys that have been idle for state_ttl.",
        )
        script.write(f"DELETE FROM {self._stateful.state} WHERE {self.dialect.matches(self._among(idle.name))}")
        script.write(f"DELETE FROM {self._touched} WHERE _touched_at < {cutoff}")
        (self._storage.idle_since,) = script.row(select(["min(_touched_at)"], self._touched)) or (None,)
        return bool(idle.rows)

    def _among(self, relation: str) -> Probe:
        wanted = same_keys(relation, self._keys)
        assert wanted
        return wanted

    def _stamped(self, relation: str) -> str:
        return select([*self._keys, f"CAST({self._now} AS DOUBLE) AS _touched_at"], relation, group_by=self._keys)
