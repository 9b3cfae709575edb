"""Capture for a table that is only ever inserted into: the rows past a high-water mark are the change.

The row count, and a checksum of the first and last rows below the mark, show deletes without a scan. A change to the
rows between them shows only in a running checksum of all rows, which is compared when the table is scanned anyway.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dynamic_tables.catalog.tracking import AppendOnlyMemo
from dynamic_tables.engines.duckdb.capture.capture import Capture
from dynamic_tables.engines.feed import Change, Unknown
from dynamic_tables.rules.changes import SIGN, SourceDelta
from dynamic_tables.rules.script import select

_EDGE_ROWS = 1024


class AppendOnlyCapture(Capture[AppendOnlyMemo]):
    memo_type = AppendOnlyMemo
    follows_database = True

    def start(self) -> None:
        rows = self.with_row_ids()
        totals = ["count(*)", "coalesce(max(_row_id), -1)", self.checksum(self.stored(rows))]
        ((self.tracking.rows, mark, self.memo.checksum),) = self.session.fetch(select(totals, rows))
        self._move_mark(rows, mark)

    @contextmanager
    def widening(self) -> Iterator[None]:
        added_up = self._adds_up()
        yield
        if not added_up:
            self.memo.checksum = None

    def poll(self) -> Change:
        tracking, rows = self.tracking, self.with_row_ids()
        mark = self.memo.mark
        new = self.script.table(
            "appended",
            select(["*", f"1 AS {SIGN}"], rows, f"_row_id > {mark}"),
            f"Read the rows appended to {self.source}.",
        )
        of_table = [f"(SELECT count(*) FROM {self.relation})", self._edges(rows, mark)]
        of_new_rows = ["max(_row_id)", self.checksum(self.stored(new.name))]
        ((count, edges, new_mark, checksum),) = self.session.fetch(select([*of_table, *of_new_rows], new.name))
        if count != tracking.rows + new.rows or edges != self.memo.edges_checksum:
            self.start()
            return Unknown(f"{self.source} is append_only, but its earlier rows were changed, deleted or moved")
        if not new.rows:
            return None
        tracking.rows = count
        if self.memo.checksum is not None:
            self.memo.checksum += checksum
        self._move_mark(rows, new_mark)
        return SourceDelta(self.stored(new.name), new.rows, inserts_only=True)

    def peek(self) -> Change:
        return self.poll()

    def recheck(self) -> Change:
        told = self.memo.checksum
        self.start()
        if told == self.memo.checksum:
            return None
        return Unknown(f"rows of {self.source} may have changed unseen while it was append_only")

    def _adds_up(self) -> bool:
        actual = select([self.checksum(self.current())], self.relation)
        return self.session.inspector.value(actual) == self.memo.checksum

    def _move_mark(self, rows: str, mark: int) -> None:
        self.memo.mark = mark
        self.memo.edges_checksum = self.session.inspector.value(f"SELECT {self._edges(rows, mark)}")

    def _edges(self, rows: str, mark: int) -> str:
        ranges = [(0, min(mark, _EDGE_ROWS)), (mark - _EDGE_ROWS, mark)]
        checksum = self.checksum(self.stored(rows))
        return " + ".join(f"({select([checksum], rows, f'_row_id BETWEEN {low} AND {high}')})" for low, high in ranges)
