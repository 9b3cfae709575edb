"""What the runner shows to others: the dashboard's threads read it, and commands read its file."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from dynamic_tables.engines.database import Database
from dynamic_tables.names import TableName
from dynamic_tables.project.lineage import Relation
from dynamic_tables.runner.status_file import RunnerStatus, StatusFile


class StatusPublisher:
    def __init__(self, database: Database) -> None:
        self.label = database.label
        self.file = StatusFile(database.home) if database.home else None
        self.status = RunnerStatus()
        """Replaced, never changed, so that readers need no lock."""
        self.orphans: dict[TableName, str] = {}
        self.project: dict[TableName, Relation] = {}
        self.has_read_catalog = False
        self.selected: Collection[TableName] | None = None
        """None for a runner of all tables."""
        self.command_line: Callable[..., str] | None = None
        """Writes a command, from its words, so that a shell runs it on this database."""
        self.inherited: RunnerStatus | None = None
        """Left behind by a runner that was killed."""
        self._posting = threading.Lock()

    def claim(self) -> None:
        """Raises if the database has a runner already."""
        if self.file:
            self.file.claim(self.label)
            self.inherited = self.file.read()
            self.file.write(self.status)

    def release(self) -> None:
        if self.file:
            self.file.release()

    def post(self, **changes: Any) -> None:
        with self._posting:
            if changes.get("activity", self.status.activity) != self.status.activity:
                changes.setdefault("activity_since", time.time())
            if any(getattr(self.status, key) != value for key, value in changes.items()):
                self.status = replace(self.status, **changes)
                if self.file:
                    self.file.write(self.status)
