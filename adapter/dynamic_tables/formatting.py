"""Numbers and comments, as people read them."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from functools import lru_cache

LINE_WIDTH = 120


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    unit, length = next(pair for pair in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)) if seconds >= pair[1])
    return f"{seconds / length:.1f} {unit}"


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.{0 if unit == 'B' else 1}f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


@lru_cache(maxsize=1024)
def sql_comment(text: str) -> str:
    """No line break in the text, as a name or an error may have, ends the comment."""
    lines = textwrap.wrap(" ".join(text.split()), LINE_WIDTH - 3, break_long_words=False, break_on_hyphens=False)
    return "\n".join(f"-- {line}" for line in lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
