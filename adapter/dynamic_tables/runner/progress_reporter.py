"""Reports on a round that takes long."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Self

from dynamic_tables.names import TableName

Report = Callable[[TableName, int, float], None]
"""Takes the table at work, its place in the round, and the time at which it started."""


class ProgressReporter:
    """Calls `report` every `interval` seconds, from a thread, for as long as the `with` block lasts."""

    def __init__(self, report: Report, interval: float) -> None:
        self._report, self._interval = report, interval
        self._places: dict[TableName, int] = {}
        self._current: tuple[TableName, int, float] | None = None
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="dynamic-tables-progress", daemon=True)

    def on_start(self, table: TableName) -> None:
        self._current = table, self._places.setdefault(table, len(self._places) + 1), time.time()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._done.wait(self._interval):
            if self._current:
                self._report(*self._current)
