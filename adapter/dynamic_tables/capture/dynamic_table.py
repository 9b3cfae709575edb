"""A dynamic table hands its own change to its consumers, so nothing is scanned.

A running checksum of what they were told shows whether anyone else has written to the table.
"""

from __future__ import annotations

from dynamic_tables.capture.capture import Capture
from dynamic_tables.capture.feed import Change, Unknown
from dynamic_tables.engines.duckdb.hashing import row_hash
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
            memo["checksum"] += self._checksum(change.rows, f" * {SIGN}")[1]
        elif change:
            self.start()

    def _checksum(self, rows: SourceRows, weight: str = "") -> tuple[int, int]:
        hashed = row_hash((rows.column(name), type_) for name, type_ in self.tracking.columns)
        query = f"SELECT count(*), coalesce(sum(CAST({hashed} >> 1 AS BIGINT){weight}), 0) FROM {rows.relation}"
        return self.session.fetch(query)[0]
