"""For any source that can be read at all: copy it each round, and compare the copy with the last one."""

from __future__ import annotations

from dynamic_tables.catalog.tracking import Memo
from dynamic_tables.engines.duckdb.capture.capture import Capture
from dynamic_tables.engines.feed import Change
from dynamic_tables.rules.changes import SourceRows
from dynamic_tables.rules.script import select


class SnapshotCapture(Capture[Memo]):
    def start(self) -> None:
        self._keep(select(self.items, self.relation))

    def poll(self) -> Change:
        fresh = self.script.table("snapshot", select(self.items, self.relation), f"Copy {self.source}.").name
        change = self.compared(fresh, self.internal("copy"))
        if change:
            self._keep(select(["*"], fresh))
        return change

    def current(self) -> SourceRows:
        # The source itself may have moved on since it was copied.
        return self.stored(self.internal("copy"))

    def _keep(self, query: str) -> None:
        self.tracking.rows = self.session.execute(f"CREATE OR REPLACE TABLE {self.internal('copy')} AS {query}")
