"""When a source is worth a before-image, and how large a change is still worth following row by row."""

from __future__ import annotations

from dynamic_tables.catalog.records import Record

_SMALL_TABLE_ROWS = 1_000_000
# A change past both of these is bulk: following it row by row would cost more than a rebuild.
_BULK_ROWS, _BULK_SHARE = 200_000, 0.05


def can_use_change(consumers: list[Record]) -> bool:
    return bool(_modes(consumers))


def wants_image(consumers: list[Record], rows: int) -> bool:
    """From the start. Any other table gets one when it first needs it."""
    return "incremental" in _modes(consumers) or (can_use_change(consumers) and rows <= _SMALL_TABLE_ROWS)


def bulk_limit(rows: int) -> float:
    """How many of that many rows may change before the change is bulk."""
    return max(_BULK_ROWS, _BULK_SHARE * rows)


def most_followed(consumers: list[Record], rows: int) -> float:
    """The bulk limit, unless a consumer must follow any change."""
    return float("inf") if "incremental" in _modes(consumers) else bulk_limit(rows)


def _modes(consumers: list[Record]) -> set[str]:
    """The refresh modes of those that can use a change."""
    return {c.definition.config.refresh_mode for c in consumers if c.progress_to_read.mode != "full"} - {"full"}
