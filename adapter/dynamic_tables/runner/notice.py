"""The two files that a runner keeps beside the database: a lock, and a notice of what it knows.

The lock keeps a second runner out. The notice lets `status` answer while the database is held, and tells
it what the catalog does not: how long an idle runner has seen the database unchanged.
"""

from __future__ import annotations

import json
import os
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dynamic_tables.api import DynamicTables
from dynamic_tables.catalog.access import writing
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName
from dynamic_tables.runner.graph import Graph
from dynamic_tables.runner.standing import Standing

# Commands take the lock for an instant, to see whether a runner is alive.
_CLAIM_SECONDS = 1.0


@dataclass(frozen=True)
class Notice:
    pid: int = field(default_factory=os.getpid)
    host: str = field(default_factory=socket.gethostname)
    started_at: float = field(default_factory=time.time)
    url: str | None = None
    activity: str = "starting"
    activity_since: float = field(default_factory=time.time)
    problem: str | None = None
    """What keeps the runner from refreshing anything."""
    tables: list[Standing] = field(default_factory=list)

    def confirmed_times(self, graph: Graph) -> dict[TableName, float]:
        """For the tables that are as the runner last saw them. These hold even if it has died since."""
        return {
            each.name: each.data_time
            for each in self.tables
            if each.data_time and each.data_time != each.stored_time
            if each.name in graph.records and graph.records[each.name].data_time == each.stored_time
        }

    def __str__(self) -> str:
        since = datetime.fromtimestamp(self.started_at).strftime("%Y-%m-%d %H:%M:%S")
        return f"process {self.pid} on {self.host}, started {since}" + (f", at {self.url}" if self.url else "")


class NoticeFile:
    def __init__(self, home: Path) -> None:
        self._path = Path(f"{home}.runner.json")
        self._lock = FileLock(f"{home}.runner.lock", thread_local=False)

    def claim(self, label: str) -> None:
        try:
            self._lock.acquire(timeout=_CLAIM_SECONDS)
        except Timeout:
            first = self.read() or "it is just starting"
            raise DynamicTableError(f"{label} already has a runner: {first}. Stop that one first.") from None
        except OSError as error:
            raise DynamicTableError(
                f"Cannot create the runner's lock file: {error}. Make its folder writable."
            ) from None

    def release(self) -> None:
        self._lock.release()

    def is_claimed(self) -> bool:
        try:
            with FileLock(self._lock.lock_file, timeout=0):
                return False
        except Timeout:
            return True
        except OSError:
            return False

    def write(self, notice: Notice) -> None:
        content = vars(notice) | {"tables": [each.to_json() for each in notice.tables]}
        draft = self._path.with_suffix(".draft")
        # On a full disk the older notice stays, which can only overstate a lag.
        with suppress(OSError):
            draft.write_text(json.dumps(content))
            draft.replace(self._path)

    def read(self) -> Notice | None:
        try:
            content: dict[str, Any] = json.loads(self._path.read_text())
            return Notice(**content | {"tables": [Standing.from_json(each) for each in content["tables"]]})
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def store_times(tables: DynamicTables, times: Mapping[TableName, float]) -> None:
    """Puts confirmed times into the catalog, so that the next refresh logs the true lag."""
    for database in {name.database for name in times}:
        with writing(tables.engine, database) as (_, catalog, _):
            for name, record in catalog.tables.items():
                if record.data_time and name in times:
                    record.data_time = max(record.data_time, times[name])
