"""Capture for a mirrored source. Its mirror reports each change as it makes it, so there is nothing to look for."""

from __future__ import annotations

from dynamic_tables.catalog.tracking import Memo
from dynamic_tables.engines.duckdb.capture.capture import Capture
from dynamic_tables.engines.feed import Change


class MirrorCapture(Capture[Memo]):
    def start(self) -> None:
        self.tracking.rows = self.session.inspector.value(f"SELECT count(*) FROM {self.relation}")

    def poll(self) -> Change:
        self.start()
        return None
