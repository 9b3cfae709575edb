"""Window calls that go on from a stored row, the seed, whose results stand in for all rows up to it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dynamic_tables.plan.calls import RANKS, takes_order
from dynamic_tables.plan.spans import ROWS_SO_FAR, span_of
from dynamic_tables.plan.types import is_float
from dynamic_tables.rules.positions import POSITION
from dynamic_tables.syntax.expressions import TRUE, Binding, Call, Column, Literal, Over, Sort, form

if TYPE_CHECKING:
    from dynamic_tables.rules.dialect import Dialect

_BY_POSITION = (Sort(POSITION, " ASC"),)


@dataclass(frozen=True)
class StoredCall:
    """A column of the state table."""

    name: str
    call: Call
    carry: str = ""
    """For a running call: the column that has its result over the rows up to each one."""

    def continued(self, seed: int) -> str:
        """Its value over rows that have their new positions. The first is the seed, unless that is 0."""
        call, is_seed = self._by_position(), f"{POSITION} = {seed}"
        if call.name == "row_number":
            return str(POSITION)
        if not seed or not (self.carry or call.name in RANKS):
            return str(call)
        if call.name in RANKS:
            stored = Call("first_value", (Literal(self.name),), over=Over(order=_BY_POSITION))
            tied_or_later = f"CASE WHEN {call} = 1 THEN {stored} ELSE {call} + {seed - 1} END"
            return tied_or_later if call.name == "rank" else f"{call} + {stored} - 1"
        value = call.args[0] if call.args else TRUE
        if call.name == "count":
            counted = form(f"CASE WHEN {is_seed} THEN {self.carry} WHEN {{}} IS NULL THEN 0 ELSE 1 END", value)
            return f"CAST({replace(call, name='sum', args=(counted,))} AS BIGINT)"
        return str(replace(call, args=(form(f"CASE WHEN {is_seed} THEN {self.carry} ELSE {{}} END", value),)))

    def _by_position(self) -> Call:
        """So that ties stay in their stored order."""
        call, span = self.call, span_of(self.call)
        assert span and call.over
        if not (span.has_peers or call.name in RANKS):
            return replace(call, over=replace(call.over, order=_BY_POSITION))
        return replace(call, order=(*call.order, *_BY_POSITION)) if takes_order(call) else call


def stored_calls(binding: Binding, dialect: Dialect) -> tuple[list[StoredCall], str]:
    """What is stored for a call, and its result in terms of that."""
    call, column = binding.value, binding.column
    assert isinstance(call, Call) and (span := span_of(call))
    if call.name == "row_number":
        return [], str(POSITION)
    if not span.is_running:
        return [StoredCall(column.name, call)], column.name
    if call.name != "avg":
        return _running(column.name, call, span.has_offsets), column.name
    (value,), total, count = call.args, f"{column}_sum", f"{column}_count"
    assert isinstance(value, Column)
    parts = [
        each for n in ("sum", "count") for each in _running(f"{column}_{n}", replace(call, name=n), span.has_offsets)
    ]
    mean = f"{total} / {count}" if is_float(value.type) else dialect.average(total, count, value.type, column.type)
    return parts, f"CASE WHEN {count} > 0 THEN CAST({mean} AS {column.type}) END"


def _running(name: str, call: Call, has_offsets: bool) -> list[StoredCall]:
    """A frame that ends at the current row, or at its last tie, is its own carry."""
    if not has_offsets:
        return [StoredCall(name, call, name)]
    so_far, carry = replace(call, over=replace(call.over or Over(), frame=ROWS_SO_FAR)), f"{name}_so_far"
    return [StoredCall(name, call, carry), StoredCall(carry, so_far, carry)]
