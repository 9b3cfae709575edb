"""What the catalog knows about each dynamic table and each source."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dynamic_tables.definition import Definition
from dynamic_tables.names import TableName, digest
from dynamic_tables.plan.plan import Plan
from dynamic_tables.plan.stored import load_plan


@dataclass(frozen=True, eq=False)
class Entry:
    """The part of a table's record that only a deploy, or a new plan, changes."""

    name: TableName
    definition: Definition
    plan_json: str | None = None

    @cached_property
    def plan(self) -> Plan | None:
        return load_plan(self.plan_json, self.name.database) if self.plan_json else None

    @cached_property
    def definition_json(self) -> str:
        return json.dumps(self.definition.to_json())

    @cached_property
    def revision(self) -> str:
        return digest(f"{self.name}{self.definition_json}{self.plan_json}")


@dataclass
class Progress:
    """The part of a table's record that refreshes change. It is stored as JSON."""

    mode: str = "full"
    pending: str | None = "first build"
    """Why the next refresh must rebuild."""
    filled: bool = False
    has_state: bool = False
    rows: int = 0
    columns: list[list[str]] = field(default_factory=list)
    """The name and type of each of the table's columns."""
    fingerprint: str = ""
    """Of the table's DDL, as we left it."""
    cursors: dict[str, Any] = field(default_factory=dict)
    """For each source's id, how far its changes have been applied."""
    clock: str | None = None
    seconds: float = 0.0
    """How long the last refresh that did any work took."""
    costs: dict[str, Any] = field(default_factory=dict)
    storage: dict[str, Any] = field(default_factory=dict)
    suspended: bool = False
    failures: int = 0
    failed_at: float | None = None
    last_error: str | None = None


@dataclass(eq=False)
class Record:
    id: str
    entry: Entry
    progress: Progress = field(default_factory=Progress)
    data_time: float | None = None
    """When the snapshot that the table reflects was taken, in seconds since 1970."""

    @property
    def name(self) -> TableName:
        return self.entry.name

    @property
    def definition(self) -> Definition:
        return self.entry.definition

    @property
    def plan(self) -> Plan | None:
        return self.entry.plan

    @property
    def state(self) -> str:
        return "suspended" if self.progress.suspended else "failing" if self.progress.failures else "active"


@dataclass
class Tracking:
    """How one source is captured. It is stored as JSON."""

    id: str
    label: str
    config: dict[str, Any] = field(default_factory=dict)
    method: str | None = None
    """None while no dynamic table reads the source."""
    columns: list[list[str]] = field(default_factory=list)
    """The name and type of each captured column. Logs and images call them c0, c1, ..."""
    fingerprint: str = ""
    collations: str = ""
    rows: int = 0
    version: int = 0
    """Counts the source's changes. A cursor is one of these."""
    floor: int = 0
    """A consumer whose cursor is below this must rebuild, because of `floor_reason`."""
    floor_reason: str = ""
    floor_is_bulk: bool = False
    last_deletion: int = 0
    logged_rows: int = 0
    memo: dict[str, Any] = field(default_factory=dict)
    """Whatever the capture method needs to remember."""
