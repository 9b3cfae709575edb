"""The two files that a runner keeps beside the database: a lock, and its status.

The lock keeps a second runner out. The status lets the `status` command answer while the database is held, and tells
it what the catalog does not: how long an idle runner has seen the database unchanged.
"""

from __future__ import annotations

import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from dynamic_tables.catalog.codec import DBT_INPUT
from dynamic_tables.catalog.graph import Graph
from dynamic_tables.catalog.shapes import LIST, TUPLE, Conversion, Key, Shape, list_of
from dynamic_tables.cron import Cron
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName
from dynamic_tables.reports.status import TableStatus
from dynamic_tables.results import Status

# Commands take the lock for an instant, to see whether a runner is alive.
_CLAIM_SECONDS = 1.0


@dataclass(frozen=True)
class RunnerStatus:
    pid: int = field(default_factory=os.getpid)
    host: str = field(default_factory=socket.gethostname)
    started_at: float = field(default_factory=time.time)
    url: str | None = None
    activity: str = "starting"
    activity_since: float = field(default_factory=time.time)
    problem: str | None = None
    """What keeps the runner from refreshing anything."""
    tables: list[TableStatus] = field(default_factory=list)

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


# A runner of one release may be read by a command of the next, so these keys are spelled out as the catalog's are.
_NAME = Conversion(lambda name: [name.database, name.schema, name.name], lambda parts: TableName(*parts))
_STATUS = Shape(
    Status,
    table="table",
    mode="mode",
    state="state",
    target_lag="target_lag",
    lag_seconds="lag_seconds",
    rows="rows",
    state_bytes="state_bytes",
    last_error="last_error",
    waiting_for="waiting_for",
    late_rows="late_rows",
    kept_rows=Key("kept_rows", absent=0),
    failed_tests=Key("failed_tests", LIST, absent=[]),
    refresh_cron=Key("refresh_cron", absent=None),
    replication_slots=Key("replication_slots", absent=[]),
)
_TABLE = Shape(
    TableStatus,
    name=Key("name", _NAME),
    inputs=Key("inputs", list_of(_NAME, tuple)),
    unique_id="unique_id",
    model="model",
    tags=Key("tags", TUPLE),
    project_dir="project_dir",
    target_schema=Key("target_schema", absent=""),
    scheduled="scheduled",
    starts_at=Key("starts_at", absent=0.0),
    allowed_lag="allowed_lag",
    needs_dbt=Key("needs_dbt", list_of(DBT_INPUT, tuple), absent=[]),
    stored_time="stored_time",
    data_time="data_time",
    stored_status=Key("stored_status", _STATUS),
    crons=Key("crons", list_of(Shape(Cron, expression="expression", zone="zone"), tuple), absent=[]),
    cron_grace=Key("cron_grace", absent=0.0),
    files=Key("files", TUPLE, absent=[]),
    seconds=Key("seconds", absent=0.0),
    is_held=Key("is_held", absent=False),
)
_RUNNER = Shape(
    RunnerStatus,
    pid="pid",
    host="host",
    started_at="started_at",
    url="url",
    activity="activity",
    activity_since="activity_since",
    problem="problem",
    tables=Key("tables", list_of(_TABLE)),
)


class StatusFile:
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

    def write(self, status: RunnerStatus) -> None:
        draft = self._path.with_suffix(".draft")
        # On a full disk the older status stays, which can only overstate a lag.
        with suppress(OSError):
            draft.write_text(_RUNNER.dumps(status))
            draft.replace(self._path)

    def read(self) -> RunnerStatus | None:
        try:
            return _RUNNER.loads(self._path.read_text())
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def remove(self) -> None:
        with suppress(OSError):
            self._path.unlink()
