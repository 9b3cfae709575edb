"""Finds the part of a window's stored rows that a change reaches, by their positions in its order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from dynamic_tables.plan import types
from dynamic_tables.plan.operators import Columns
from dynamic_tables.plan.spans import Span
from dynamic_tables.rules.changes import SIGN, Delta, same_keys
from dynamic_tables.rules.dialect import Dialect
from dynamic_tables.rules.script import Script, select, subquery, union_all
from dynamic_tables.syntax.expressions import NULL_SAFE, Column, Expr, Sort, listed

POSITION = Column("_position", "BIGINT")
# What `explain` shows: the last position, and the first that changes.
_EXAMPLE = (1000, 990)


@dataclass(frozen=True)
class Tail:
    start: int
    """The first position whose result may change."""
    seed: int
    """The row whose stored results stand in for all up to it, or 0. The rows from here to `start` are only read."""
    last: int

    @property
    def rows(self) -> int:
        return self.last - self.start + 1


@dataclass(frozen=True)
class _Key:
    column: Column
    direction: str

    @property
    def bound(self) -> str:
        return f"_bound_{self.column}"

    @property
    def later(self) -> str:
        return "<" if "DESC" in self.direction else ">"

    @property
    def null_sides(self) -> tuple[object, object]:
        """A row is past the bound if the first of these is NULL and the second is not."""
        return (self.bound, self.column) if "FIRST" in self.direction else (self.column, self.bound)

    def moved_back(self, offset: Expr, dialect: Dialect) -> str:
        """By twice the offset, since adding a month or a float and subtracting it need not cancel."""
        value, type_, back = str(self.column), self.column.type, "+" if "DESC" in self.direction else "-"
        if types.is_moment(type_):
            return f"CAST({value} {back} {offset} {back} {offset} AS {type_})"
        if not (limits := types.integer_limits(type_)):
            return f"{value} {back} {offset} * 2"
        # In the key's own type, so that a scan can skip by it.
        moved = f"CAST({value} AS HUGEINT) {back} {offset} {back} {offset}"
        least, greatest = map(dialect.built_in, ("least", "greatest"))
        clamped = f"{least}({greatest}({moved}, {limits[0]}), {limits[1]})"
        return f"CASE WHEN {value} IS NOT NULL THEN CAST({clamped} AS {type_}) END"


class Positions:
    def __init__(self, script: Script, state: str, order: Sequence[Expr], spans: Sequence[Span]) -> None:
        self._script, self._state, self._spans = script, state, spans
        self._has_peers = any(span.has_peers for span in spans)
        # A nested value may compare otherwise than it sorts, so from such a key on all rows count as tied.
        self._keys: list[_Key] = []
        for sort in dict.fromkeys(order):
            assert isinstance(sort, Sort) and isinstance(sort.value, Column)
            if not types.is_comparable(sort.value.type, collated=False):
                break
            self._keys.append(_Key(sort.value, sort.direction))
        self._new_rows_follow_ties = len(self._keys) == len(order) and not self._has_peers

    def tail(self, change: Delta, columns: Columns) -> Tail:
        if not self._keys:
            return self._from_first_deleted(change, columns)
        spans, order = self._spans, listed(f"{key.column}{key.direction}" for key in self._keys)
        first = f"{select(['*'], change.relation)}\nORDER BY {order}, {SIGN} ASC\nLIMIT 1"
        first = self._script.view("first change", first)
        purpose = "Find the first position in the window's order that the change reaches."
        ties = f"{SIGN} < 0" if self._new_rows_follow_ties else "TRUE"
        last, changed = self._first(self._from(first, ties), purpose)

        start = changed - max(span.rows_after for span in spans)
        if offsets := [offset for span in spans for offset in span.range_after]:
            purpose = "Find the first row whose frame may take in the change."
            start = min(start, self._first(self._within(first, offsets), purpose)[1])
        read = start - max(span.rows_before for span in spans)
        if read > 1 and (offsets := [offset for span in spans for offset in span.range_before]):
            purpose = "Find the first row that a changed frame may take in."
            read = min(read, self._first(self._within(self._at(start - 1), offsets), purpose)[1])
        if self._has_peers and 1 < read < changed:
            _, read = self._first(self._from(self._at(read)), "Go back to the first row that ties with that one.")
        return Tail(max(start, 1), max(read - 1, 0), last)

    def _from_first_deleted(self, change: Delta, columns: Columns) -> Tail:
        """Without an order, new rows go last."""
        deleted = self._script.view("deleted rows", select(["*"], change.relation, f"{SIGN} < 0"))
        equal = same_keys(deleted, columns)
        test = self._script.executor.dialect.matches(equal) if equal else f"EXISTS (SELECT 1 FROM {deleted})"
        arm = select([POSITION], self._state, "FALSE" if change.inserts_only else test)
        last, start = self._first([arm], "Find the position of the first deleted row.")
        return Tail(start, start - 1, last)

    def _first(self, arms: list[str], purpose: str) -> tuple[int, int]:
        """The last stored position, and the first that an arm gives: past the last, if none gives any."""
        found = self._script.view("positions", union_all(arms))
        query = select([subquery(select(["count(*)"], self._state)), f"min({POSITION})"], found)
        last, position = self._script.row(query, purpose) or _EXAMPLE
        return last, position or last + 1

    def _at(self, position: int) -> str:
        return self._script.view("stored row", select(["*"], self._state, f"{POSITION} = {position}"))

    def _within(self, row: str, offsets: Sequence[Expr]) -> list[str]:
        key, dialect = self._keys[0], self._script.executor.dialect
        moved = (key.moved_back(offset, dialect) for offset in dict.fromkeys(offsets))
        bounds = (select([f"{value} AS {key.column}"], row) for value in moved)
        return [arm for bound in bounds for arm in self._from(self._script.view("frame bound", bound))]

    def _from(self, row: str, ties: str = "TRUE") -> list[str]:
        """Queries for the positions after the one row of a relation, and of its ties if they pass that test.

        Each has a plain test of the first key, which lets the scan skip the earlier rows.
        """
        items = [*dict.fromkeys(f"{key.column} AS {key.bound}" for key in self._keys), f"{ties} AS _with_ties"]
        pairs = f"{self._state} CROSS JOIN {self._script.view('bound', select(items, row))}"
        test = "_with_ties"
        for key in reversed(self._keys):
            is_past = "{} IS NULL AND {} IS NOT NULL".format(*key.null_sides)
            is_tied = f"{key.column} {NULL_SAFE} {key.bound}"
            test = f"({key.column} {key.later} {key.bound} OR {is_past}\n  OR {is_tied} AND {test})"
        key = self._keys[0]
        skips = (f"{key.column} {key.later}= {key.bound}", f"{key.null_sides[0]} IS NULL")
        return [select([POSITION], pairs, f"{skip} AND {test}") for skip in skips]
