"""Counts what the clients do, and words their statements so that others may see them."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable

from dynamic_tables.client_activity import OUTCOMES, REFUSALS, Activity, SessionActivity
from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.lexer import mask

_LONGEST_TEXT = 200
_SENSITIVE = re.compile(r"secret|passw|token|credential|encryption|^\s*(attach|set|pragma)\b", re.IGNORECASE)


class Counters:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._statements, self._refused = dict.fromkeys(OUTCOMES, 0), dict.fromkeys(REFUSALS, 0)
        self._seconds, self._rows = 0.0, 0

    def count_statement(self, outcome: str, seconds: float) -> None:
        with self._lock:
            self._statements[outcome] += 1
            self._seconds += seconds

    def count_rows(self, rows: int) -> None:
        with self._lock:
            self._rows += rows

    def count_refusal(self, cause: str) -> None:
        with self._lock:
            self._refused[cause] += 1

    def activity(self, sessions: Iterable[SessionActivity]) -> Activity:
        with self._lock:
            return Activity(tuple(sessions), dict(self._statements), self._seconds, self._rows, dict(self._refused))


def redacted(sql: str) -> str:
    sql = sql[: 20 * _LONGEST_TEXT]
    try:
        masked = mask(sql)
    except SqlError:
        return "…"
    # DuckDB also takes a secret as a bare word, or in double quotes.
    if _SENSITIVE.search(masked) or _SENSITIVE.search(sql):
        return f"{''.join(re.findall('[a-z]+', masked)[:1]).upper()} …"
    kept = "".join(hidden if hidden in " '" else shown for shown, hidden in zip(sql, masked, strict=True))
    for string in reversed(list(re.finditer("'_*'?", masked))):
        kept = f"{kept[: string.start()]}'…'{kept[string.end() :]}"
    text = " ".join(kept.split())
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
