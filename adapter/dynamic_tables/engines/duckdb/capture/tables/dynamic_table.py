"""A dynamic table hands its own change to its consumers, so nothing is scanned.

A running checksum of what they were told shows whether anyone else has written to the table. Only a rebuild starts
it afresh: at any other time, the table may hold an edit that they never saw.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dynamic_tables.catalog.tracking import DynamicTableMemo
from dynamic_tables.engines.duckdb.capture.capture import Capture
from dynamic_tables.engines.feed import Change, Unknown
from dynamic_tables.rules.changes import SIGN, SourceRows


class DynamicTableCapture(Capture[DynamicTableMemo]):
    memo_type = DynamicTableMemo

    def start(self) -> None:
        self.tracking.rows, self.memo.checksum = self._checksum(self.current())

    @contextmanager
    def widening(self) -> Iterator[None]:
        was_as_published = self.is_as_published()
        yield
        if not was_as_published:
            self.memo.checksum = None

    def poll(self) -> Change:
        return None

    def is_as_published(self) -> bool:
        return self.memo.checksum == self._checksum(self.current())[1]

    def follow(self, change: Change) -> None:
        memo = self.memo
        if isinstance(change, Unknown) and change.bulk:
            memo.checksum = None
        elif isinstance(change, Unknown):
            self.start()
        elif change and memo.checksum is not None:
            memo.checksum += self._checksum(change.rows, SIGN)[1]

    def _checksum(self, rows: SourceRows, weight: str = "1") -> tuple[int, int]:
        return self.session.fetch(f"SELECT count(*), {self.checksum(rows, weight)} FROM {rows.relation}")[0]
