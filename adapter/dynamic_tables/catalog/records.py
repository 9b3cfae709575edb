"""What the catalog knows about each dynamic table."""

from __future__ import annotations

import pickle
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from dynamic_tables.catalog.codec import DEFINITION
from dynamic_tables.catalog.plan_json import OLDEST_READABLE, load_plan
from dynamic_tables.catalog.progress import Progress
from dynamic_tables.definition import Definition
from dynamic_tables.names import TableName, digest, split_name
from dynamic_tables.plan.plan import Plan

T = TypeVar("T")


def copy_of(value: T) -> T:
    """As deepcopy, in a tenth of the time."""
    return pickle.loads(pickle.dumps(value))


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
    def inputs(self) -> list[TableName]:
        """The tables that it reads or refers to, dynamic or not."""
        return list(dict.fromkeys([*self._read, *self._refs]))

    @cached_property
    def files(self) -> list[str]:
        """The calls that read rows from outside the database, unless dbt sources stand for them."""
        if not self.plan or any(ref not in self._read for ref in self._refs):
            return []
        return [source.sql for source in self.plan.sources if not source.table]

    @cached_property
    def borrowed(self) -> set[TableName]:
        """After `dbt clone` or `--defer`, a ref leads to its namesake in another environment, which is only read."""
        replaced = {ref.key[2] for ref in self._refs if ref not in self._read}
        return {table for table in self._read if table not in self._refs and table.key[2] in replaced}

    @cached_property
    def _read(self) -> list[TableName]:
        plan = self.plan or (self.plan_json and load_plan(self.plan_json, self.name.database, OLDEST_READABLE))
        return [source.table for source in plan.sources if source.table] if plan else []

    @cached_property
    def _refs(self) -> list[TableName]:
        refs = map(split_name, self.definition.origin.refs if self.definition.origin else ())
        return [TableName(*parts) for parts in refs if len(parts) == 3]

    @cached_property
    def definition_json(self) -> str:
        return DEFINITION.dumps(self.definition)

    @cached_property
    def revision(self) -> str:
        return digest(f"{self.name}{self.definition_json}{self.plan_json}")


@dataclass(eq=False)
class Record:
    id: str
    entry: Entry
    loaded: Progress = field(default_factory=Progress)
    """Never changed, since other sessions share it."""
    data_time: float | None = None
    """When the snapshot that the table reflects was taken, in seconds since 1970."""

    @cached_property
    def progress(self) -> Progress:
        return copy_of(self.loaded)

    @property
    def progress_to_read(self) -> Progress:
        """For a walk over all tables, which would otherwise copy the progress of each."""
        return vars(self).get("progress", self.loaded)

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
    def inputs(self) -> list[TableName]:
        return self.entry.inputs

    @property
    def upstream(self) -> list[TableName]:
        """The inputs that its refresh brings up to date first, if they are dynamic."""
        return [name for name in self.entry.inputs if name not in self.entry.borrowed]

    @property
    def is_held(self) -> bool:
        """By its data tests."""
        return self.definition.config.on_test_failure == "hold" and bool(
            self.progress.failures and self.progress.failed_tests
        )

    @property
    def state(self) -> str:
        return "suspended" if self.progress.suspended else "failing" if self.progress.failures else "active"
