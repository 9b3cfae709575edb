"""Capture for a lake table. Its mirror reports each change as it makes it, so there is nothing to look for."""

from __future__ import annotations

from dynamic_tables.capture.capture import Capture
from dynamic_tables.capture.feed import Change


class LakeCapture(Capture):
    def start(self) -> None:
        self.tracking.rows = self.session.inspector.value(f"SELECT count(*) FROM {self.relation}")

    def poll(self) -> Change:
        self.start()
        return None
