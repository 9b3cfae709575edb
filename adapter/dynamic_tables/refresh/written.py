"""What one write did to a dynamic table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from dynamic_tables.engines.feed import Change
from dynamic_tables.rules.changes import Delta

ALWAYS_DIFFED_ROWS = 100_000
Diff = Literal["never", "unless most rows changed", "always"]


@dataclass(frozen=True)
class Note:
    """What a refresh did to frozen rows, or what its tests found. The summary becomes part of its reason."""

    summary: str
    advice: str = ""
    is_warning: bool = True


@dataclass(frozen=True)
class Written:
    change: Change = None
    """For consumers."""
    inserted: int = 0
    deleted: int = 0
    net: Delta | None = None
    """Of a diff: the change, as the table itself would take it."""
