"""What the runner shows to others: the dashboard's threads read it, and commands read its file."""

from __future__ import annotations

import threading
import time
from dataclasses import replace
from typing import Any

from dynamic_tables.names import TableName
from dynamic_tables.runner.database import Database
from dynamic_tables.runner.notice import Notice, NoticeFile


class Board:
    def __init__(self, database: Database) -> None:
        self.label = database.label
        self.file = NoticeFile(database.home) if database.home else None
        self.notice = Notice()
        """Replaced, never changed, so that readers need no lock."""
        self.orphans: dict[TableName, str] = {}
        self.inherited: Notice | None = None
        """Left behind by a runner that was killed."""
        self._posting = threading.Lock()

    def claim(self) -> None:
        """Raises if the database has a runner already."""
        if self.file:
            self.file.claim(self.label)
            self.inherited = self.file.read()
            self.file.write(self.notice)

    def release(self) -> None:
        if self.file:
            self.file.release()

    def post(self, **changes: Any) -> None:
        with self._posting:
            if changes.get("activity", self.notice.activity) != self.notice.activity:
                changes.setdefault("activity_since", time.time())
            if any(getattr(self.notice, key) != value for key, value in changes.items()):
                self.notice = replace(self.notice, **changes)
                if self.file:
                    self.file.write(self.notice)
