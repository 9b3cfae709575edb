"""A window without PARTITION BY: df = f(seed + tail + dA) - tail.

The tail is the stored rows from the first position that dA reaches. The seed is a stored row before it, which carries
in all that came earlier. The state has every input row, so the input is read only to build it.
"""

from __future__ import annotations

from functools import cached_property

from dynamic_tables.plan import operators as op
from dynamic_tables.plan.operators import Columns
from dynamic_tables.plan.spans import span_of
from dynamic_tables.rules.changes import SIGN, Delta, Probe, Reach, same_keys
from dynamic_tables.rules.continued import StoredCall, stored_calls
from dynamic_tables.rules.positions import POSITION, Positions, Tail
from dynamic_tables.rules.rule import Stateful
from dynamic_tables.rules.script import select, union_all
from dynamic_tables.syntax.expressions import Call, Column, Expr, Over, all_of, listed, used_by

_DRIFT = "a row that the change deletes was not among the window's rows"


class OrderedWindowRule(Stateful[op.Window]):
    hint = "window"
    subject = "the window's rows"

    @cached_property
    def _calls(self) -> list[Call]:
        return [binding.value for binding in self.node.computed if isinstance(binding.value, Call)]

    @property
    def _order(self) -> tuple[Expr, ...]:
        return (self._calls[0].over or Over()).order

    @cached_property
    def read(self) -> Columns:
        """The input columns that the state holds."""
        used = used_by(self.node.children())
        return tuple(column for column in self.node.input.columns if column in used)

    @cached_property
    def _parts(self) -> dict[Column, tuple[list[StoredCall], str]]:
        return {binding.column: stored_calls(binding, self.dialect) for binding in self.node.computed}

    @cached_property
    def _stored(self) -> list[StoredCall]:
        return [each for stored, _ in self._parts.values() for each in stored]

    def compute(self, wanted: Probe | None) -> str:
        # Calls with one ORDER BY see ties in one order.
        position = f"{Call('row_number', over=Over(order=self._order))} AS {POSITION}"
        calls = [f"{each.call} AS {each.name}" for each in self._stored]
        return select([*self.read, position, *calls], self.program.rows(self.node.input))

    def output(self, state: str) -> str:
        node = self.node
        results = [r if r == column.name else f"{r} AS {column}" for column, (_, r) in self._parts.items()]
        windowed = self.script.view("windowed", select([*self.read, *results], state))
        return self.script.view("kept", select(node.columns, windowed, node.conditions and all_of(node.conditions)))

    @cached_property
    def _reached(self) -> tuple[Delta, Tail] | None:
        if not (change := self.program.narrowed(self.node.input, self.read)):
            return None
        positions = Positions(self.script, self.state, self._order, list(filter(None, map(span_of, self._calls))))
        return change, positions.tail(change, self.read)

    def reach(self) -> Reach | None:
        if not self._reached or not (tail := self._reached[1]).rows:
            return None
        return Reach(tail.rows, f"the change reaches {tail.rows:,} of the {tail.last:,} rows of a window")

    def delta(self) -> Delta | None:
        if not self._reached:
            return None
        (change, tail), script, columns = self._reached, self.script, self.node.columns
        purpose = f"Compute the window from position {tail.start:,} on, carrying in what came before."
        fresh = script.gather("window after", self._continued(change, tail), purpose)
        if not tail.rows:
            self.dialect.put_state(script, self.state, same_keys(fresh, [POSITION]), fresh)
            return Delta(script.view("appended", select([*columns, f"1 AS {SIGN}"], self.output(fresh))), True)
        before = script.view("window before", select(["*"], self.state, f"{POSITION} >= {tail.start}"))
        moved = self.program.difference(self.hint, columns, self.output(fresh), self.output(before), self.subject)
        self.dialect.replace_state(script, self.state, same_keys(before, [POSITION]), fresh)
        return moved

    def _continued(self, change: Delta, tail: Tail) -> str:
        """The query for the state's rows from the start of the tail."""
        script, held = self.script, [*self.read, *(each.name for each in self._stored)]
        # `_was` keeps ties in their stored order, and puts new rows after them.
        stored = select([*held, f"{POSITION} AS _was", f"1 AS {SIGN}"], self.state, f"{POSITION} >= {tail.seed}")
        blanks = [f"NULL AS {each.name}" for each in self._stored]
        changed = select([*self.read, *blanks, f"{tail.last} + row_number() OVER () AS _was", SIGN], change.relation)
        rows = script.view("tail and changes", union_all([stored, changed]))
        rows = rows if change.inserts_only else self._without_deleted(rows)
        position = f"{max(tail.seed - 1, 0)} + row_number() OVER (ORDER BY {listed([*self._order, '_was ASC'])})"
        placed = script.view("placed", select([*held, f"{position} AS {POSITION}"], rows))
        calls = [f"{each.continued(tail.seed)} AS {each.name}" for each in self._stored]
        continued = script.view("continued", select([*self.read, POSITION, *calls], placed))
        return select(["*"], continued, f"{POSITION} >= {tail.start}")

    def _without_deleted(self, signed: str) -> str:
        """Of identical rows, the first stay."""
        identity = listed(self.dialect.identity(self.read, self.program.collated))
        copies = f"PARTITION BY {identity}" if identity else ""
        counts = [f"sum({SIGN}) OVER ({copies}) AS _copies"]
        counts += [f"row_number() OVER ({copies} ORDER BY {SIGN} DESC, _was ASC) AS _copy"]
        failure = self.script.executor.inspector.failure(_DRIFT)
        stays = f"_copy <= CASE WHEN _copies < 0 THEN {failure} ELSE _copies END"
        return self.script.view(
            "staying", select(["*"], self.script.view("copies", select(["*", *counts], signed)), stays)
        )
