"""A dynamic table hands its own change to its consumers, so nothing is scanned.

A running checksum of what they were told shows whether anyone else has written to the table.
"""

from __future__ import annotations

from dynamic_tables.capture.capture import Capture
from dynamic_tables.capture.feed import Change, Unknown
from dynamic_tables.rules.changes import SIGN, SourceDelta, SourceRows


class DynamicTableCapture(Capture):
    def start(self) -> None:
        self.tracking.rows, self.tracking.memo["checksum"] = self._checksum(self.current())

    def poll(self) -> Change:
        return None

    def is_as_published(self) -> bool:
        return self.tracking.memo.get("checksum") == self._checksum(self.current())[1]

    def follow(self, change: Change) -> None:
        memo = self.tracking.memo
        if isinstance(change, Unknown) and change.bulk:
            memo["checksum"] = None
        elif isinstance(change, SourceDelta) and memo.get("checksum") is not None:
            memo["checksum"] += self._checksum(change.rows, SIGN)[1]
        elif change:
            self.start()

    def _checksum(self, rows: SourceRows, weight: str = "1") -> tuple[int, int]:
        return self.session.fetch(f"SELECT count(*), {self.checksum(rows, weight)} FROM {rows.relation}")[0]
