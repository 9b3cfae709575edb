"""What to do about each reason for which a table, or a part of it, is computed again."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from dynamic_tables.results import Explanation, RefreshResult

FULL_BY_CONFIG = "refresh_mode is full"
_PARTITION = "Give the window a PARTITION BY, or apply it in a view over this table."
# The first that matches counts.
_REMEDIES = {
    FULL_BY_CONFIG: "Set refresh_mode to auto, or remove it.",
    "no PARTITION BY": _PARTITION,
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
# For a table that can merge. A first build, a deploy or a full refresh needs none.
_REBUILD_REMEDIES = {
    "too long for a target_lag": "Raise target_lag, or set refresh_mode to incremental.",
    "rows of a window": f"{_PARTITION} For an id, hash the natural key, or order by a column that only grows.",
    "joined to every row": "Keep the overall value in a model of its own, and join to it in a view.",
    "a rebuild is cheaper": "That is faster for a change of this size. With refresh_mode: incremental, it merges.",
    "a large share of|for a bulk change": "Have the loader write only the rows that changed, or leave it so.",
    "the server could not log": "Write to it with plain INSERT, UPDATE and DELETE, or set refresh_mode to incremental.",
    "no before-image": "With refresh_mode: incremental, a before-image is kept from the start.",
    "is append_only, but": "Stop updating and deleting its rows, or take change_capture: append_only off the source.",
    "triggers on .* were lost": "Load the source without replacing it, or use change_capture: stream.",
    "binlog_ttl|unread changes of|has expired": "Refresh it more often, or keep the source's changes for longer.",
    "drift:|something else changed": "Find what else writes to that table, and stop it.",
    "the incremental refresh failed|its plan failed": "Its rows are right. Please report that error.",
    "was replaced or rolled back": "Load the source with INSERT or MERGE, without replacing it.",
    "is not an Iceberg table": "Load those rows into an Iceberg table, and read that.",
    "was rebuilt": "See why that input was rebuilt.",
}


def with_advice(explanation: Explanation, newest_first: Iterable[RefreshResult]) -> Explanation:
    """Also for its last refresh that wrote, if that was a rebuild for a cause that may come again."""
    last = next((each for each in newest_first if each.action in ("incremental", "full")), None)
    cause = last.reason if last and last.action == "full" and explanation.mode != "full" else ""
    advice = remedies(explanation.reasons)
    if remedy := rebuild_remedy(cause):
        return replace(explanation, advice=(*advice, remedy), last_rebuild=cause)
    return replace(explanation, advice=advice, last_rebuild="")


def remedies(reasons: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_look_up(_REMEDIES, reason) or _OTHERWISE for reason in reasons))


def rebuild_remedy(reason: str) -> str | None:
    return _look_up(_REBUILD_REMEDIES, reason)


def _look_up(table: dict[str, str], reason: str) -> str | None:
    return next((advice for words, advice in table.items() if re.search(words, reason)), None)
