"""Which rows a window call reads, relative to the row that it gives a value for."""

from __future__ import annotations

import re
from dataclasses import dataclass

from dynamic_tables.plan.calls import RANKS
from dynamic_tables.syntax.expressions import Call, Expr, Form, Literal, form

ROWS_SO_FAR = form("ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW")
_PEERS_SO_FAR = form("RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW")
_READ_ALL_ROWS = {"ntile", "percent_rank", "cume_dist", "fill"}
_FRAME = re.compile(r"(?P<unit>\w+) BETWEEN (?P<start>.+) AND (?P<end>.+?)(?P<exclusion> EXCLUDE .+)?")


@dataclass(frozen=True)
class Span:
    rows_before: int = 0
    rows_after: int = 0
    range_before: tuple[Expr, ...] = ()
    """The offsets of a RANGE frame."""
    range_after: tuple[Expr, ...] = ()
    has_peers: bool = False
    """Whether it takes in the rows that tie with the current one."""
    is_running: bool = False
    """Whether it also takes in every earlier row."""

    @property
    def has_offsets(self) -> bool:
        return bool(self.rows_before or self.rows_after or self.range_before or self.range_after)


def span_of(call: Call) -> Span | None:
    """None if the last row can change the first one's value, or if the span differs from row to row."""
    if call.name in _READ_ALL_ROWS or (call.order and call.name in {*RANKS, "lag", "lead"}):
        return None
    if call.name in RANKS:
        return Span()
    return _neighbour(call) if call.name in ("lag", "lead") else _framed(_frame_of(call))


def spans_all_rows(call: Call) -> bool:
    frame = str(_frame_of(call))
    is_unordered = not (call.over and call.over.order) and frame == str(_PEERS_SO_FAR)
    return is_unordered or frame.endswith("UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING")


def _frame_of(call: Call) -> Form:
    return call.over.frame if call.over and isinstance(call.over.frame, Form) else _PEERS_SO_FAR


def _neighbour(call: Call) -> Span | None:
    distance = _count(call.args[1]) if call.args[1:] else 1
    if distance is None or "IGNORE" in call.nulls + call.suffix:
        return None
    return Span(rows_before=distance) if call.name == "lag" else Span(rows_after=distance)


def _framed(frame: Form) -> Span | None:
    parts = _FRAME.fullmatch("{}".join(frame.pieces))
    if not parts or frame.uses or parts["end"] == "UNBOUNDED FOLLOWING":
        return None
    is_running = parts["start"] == "UNBOUNDED PRECEDING"
    if (is_running and parts["exclusion"]) or (parts["unit"] == "GROUPS" and frame.args):
        return None
    bounds = [bound for bound in (parts["start"], parts["end"]) if bound.startswith("{}")]
    before, after = (
        tuple(offset for bound, offset in zip(bounds, frame.args, strict=True) if bound.endswith(side))
        for side in ("PRECEDING", "FOLLOWING")
    )
    if parts["unit"] != "ROWS":
        return Span(range_before=before, range_after=after, has_peers=True, is_running=is_running)
    if None in map(_count, frame.args) or parts["exclusion"] not in (None, " EXCLUDE CURRENT ROW"):
        return None
    rows_before, rows_after = (max((_count(offset) or 0 for offset in side), default=0) for side in (before, after))
    return Span(rows_before, rows_after, is_running=is_running)


def _count(offset: Expr) -> int | None:
    return offset.integer if isinstance(offset, Literal) else None
