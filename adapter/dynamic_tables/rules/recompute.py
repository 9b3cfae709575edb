"""Operators that are computed again for the affected keys, or as a whole if they have none."""

from __future__ import annotations

from dynamic_tables.plan import operators as op
from dynamic_tables.plan.operators import Columns
from dynamic_tables.rules.changes import Delta, Probe
from dynamic_tables.rules.rule import AffectedKeys, Stateful
from dynamic_tables.rules.script import select
from dynamic_tables.syntax.expressions import all_of, listed


class GroupsRule(AffectedKeys[op.Aggregate]):
    hint = "groups"
    subject = "the groups"

    @property
    def keys(self) -> Columns:
        return self.node.keys

    def compute(self, wanted: Probe | None) -> str:
        node = self.node
        return select(
            [*node.keys, *node.computed] or ["count(*) AS _rows"],
            self.program.rows(node.input, wanted),
            group_by=node.keys,
        )


class WindowRule(AffectedKeys[op.Window]):
    hint = "partitions"
    subject = "the window's rows"

    @property
    def keys(self) -> Columns:
        return self.node.keys

    def compute(self, wanted: Probe | None) -> str:
        node = self.node
        windowed = select([*node.input.columns, *node.computed], self.program.rows(node.input, wanted))
        return select(node.columns, self.script.view("windowed", windowed), node.conditions and all_of(node.conditions))


class OpaqueRule(Stateful[op.Opaque]):
    hint = "recomputed"
    subject = "the part of the query that runs as written"

    def compute(self, wanted: Probe | None) -> str:
        node = self.node
        inputs = listed(
            f"_input_{number}({header}) AS (SELECT {arm} FROM {self.program.rows(child)})"
            for number, (child, header, arm) in enumerate(zip(node.inputs, node.headers, node.arms, strict=True), 1)
        )
        written = f"{inputs and 'WITH '}{inputs}\nSELECT * FROM ({node.sql}) AS written"
        return select(node.columns, f"({written}) AS recomputed({listed(node.produced)})")

    def delta(self) -> Delta | None:
        if not self.node.untracked and not any(map(self.program.settled, self.node.inputs)):
            return None
        return self.recomputed(None, f"Compute {self.subject} again, over all of its input.")


class ClockRule(Stateful[op.Clock]):
    hint = "clock"
    subject = "the time"

    def compute(self, wanted: Probe | None) -> str:
        return select(self.node.computed, "(VALUES (1)) AS one")

    def delta(self) -> Delta | None:
        return self.recomputed(None, "Read the clock.")
