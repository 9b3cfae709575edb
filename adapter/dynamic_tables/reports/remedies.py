"""What to do about each reason for which a table, or a part of it, is computed again."""

from __future__ import annotations

import re
from collections.abc import Iterable

FULL_BY_CONFIG = "refresh_mode is full"
# The first that matches counts.
_REMEDIES = {
    FULL_BY_CONFIG: "Set refresh_mode to auto, or remove it.",
    "no PARTITION BY": (
        "Give the window a PARTITION BY, or apply it in a view over this table. "
        "For an id, hash the natural key in place of row_number()."
    ),
    "aggregate without GROUP BY": "Group by a key here, and take the overall value in a view over this table.",
    "OFFSET|LIMIT": "Use a constant LIMIT, or page through the rows when reading them.",
    "volatile|reads the clock for each row": "Derive the value from the row, as by md5(key), or compute it in a view.",
    "recursive": "Put the recursive part in a small model of its own, and join to that.",
    "PIVOT": "List the PIVOT's values with IN (...), or pivot in a view over a GROUP BY.",
    "sample": "Sample by a filter on a hash of the key, such as hash(id) % 100 = 0.",
    "by their place": "Join on a key in place of the position.",
    "the limit of": "Split the query into several models.",
    "no change feed|that has a change feed": "Load those rows into a table, and read that.",
}
_OTHERWISE = "Write that part in another way, or move it into a model of its own, so that the rest is merged."


def remedies(reasons: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_remedy, reasons)))


def _remedy(reason: str) -> str:
    return next((advice for words, advice in _REMEDIES.items() if re.search(words, reason)), _OTHERWISE)
