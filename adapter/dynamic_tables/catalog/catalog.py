"""The catalog as one round sees it: read once, changed in memory, and saved with the round."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from dynamic_tables.catalog.graph import reachable
from dynamic_tables.catalog.progress import Progress
from dynamic_tables.catalog.records import Record
from dynamic_tables.catalog.sources import Sources
from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, split_name
from dynamic_tables.plan.operators import Source
from dynamic_tables.results import RefreshResult


@dataclass
class Edits:
    entries: list[Record] = field(default_factory=list)
    progress: list[Record] = field(default_factory=list)
    data_times: list[Record] = field(default_factory=list)
    sources: list[Tracking] = field(default_factory=list)
    removed_tables: list[str] = field(default_factory=list)
    removed_sources: list[str] = field(default_factory=list)
    history: list[tuple[Record, RefreshResult]] = field(default_factory=list)

    @property
    def ids(self) -> list[str]:
        tables = [record.id for record in (*self.entries, *self.progress, *self.data_times)]
        return [*tables, *(source.id for source in self.sources), *self.removed_tables, *self.removed_sources]


class CatalogStore(Protocol):
    def load(self) -> tuple[list[Record], list[Tracking]]:
        """Empty if there is no catalog yet. Refuses one of a newer format. The caller changes only copies."""

    def prepare(self) -> None:
        """Creates or migrates the catalog, before anything is written."""

    def save(self, edits: Edits) -> None: ...

    def history(self, ids: list[str], limit: int, of_each: int) -> list[RefreshResult]:
        """Newest first: up to `limit` in all, and `of_each` for one table."""

    def state_bytes(self) -> dict[str, int]:
        """By table id."""


class Catalog:
    def __init__(self, store: CatalogStore, database: str) -> None:
        self.store = store
        self.database = database
        records, sources = store.load()
        self._stored_tables = {record.id: record for record in records}
        self.tables = {each.name: Record(each.id, each.entry, each.loaded, each.data_time) for each in records}
        self.sources = Sources(sources)
        self.claimed: Mapping[TableName, Record] = {}
        """The tables that side rounds are refreshing, as readers."""
        self._readers: list[Record] = []
        self._claimed_ids: set[str] = set()
        self._own_ids: set[str] | None = None
        self._history: list[tuple[Record, RefreshResult]] = []

    def get(self, name: TableName) -> Record:
        if name not in self.tables:
            raise not_dynamic(name)
        return self.tables[name]

    def tracking(self, source: Source) -> Tracking:
        source_id = source.identifier(self.database)
        blank = Tracking(source_id, str(source))
        if not self.may_write(source_id):
            return self.sources.get(source_id, blank)
        return self.sources.setdefault(source_id, blank)

    def copies(self) -> dict[TableName, Tracking]:
        """The sources whose rows live elsewhere, and are copied into this database."""
        loaded = (
            self.sources[each.id] for each in self.sources.to_read() if each.config.is_mirrored or each.config.loaded_by
        )
        named = ((TableName(self.database, *split_name(each.label)), each) for each in loaded)
        return {table: tracking for table, tracking in named if table.identifier(self.database) == tracking.id}

    def consumers(self, source_id: str) -> list[Record]:
        there = (each for each in self._ever_consumers.get(source_id, ()) if self.tables.get(each.name) is each)
        return [record for record in (*there, *self._readers) if source_id in record.progress_to_read.cursors]

    def note_cursors(self, record: Record) -> None:
        """After a table may have got a cursor on another source."""
        for source_id in record.progress.cursors:
            self._ever_consumers.setdefault(source_id, {})[record] = None

    @cached_property
    def _ever_consumers(self) -> dict[str, dict[Record, None]]:
        found: dict[str, dict[Record, None]] = {}
        for record in self.tables.values():
            for source_id in record.progress_to_read.cursors:
                found.setdefault(source_id, {})[record] = None
        return found

    def lineage(self, names: Iterable[TableName]) -> set[TableName]:
        """The tables, and all that their refreshes bring up to date first."""
        return reachable(names, self._parents)

    def _parents(self, name: TableName) -> list[TableName]:
        return [each for each in self.tables[name].upstream if each in self.tables] if name in self.tables else []

    def readers(self) -> list[Record]:
        """The tables, and those of side rounds once more: they may be new, and their cursors are not stored yet."""
        return [*self.tables.values(), *self._readers]

    def as_reader(self, record: Record, is_current: bool) -> Record:
        """Stands for the table in a side round, which takes it to the present version of each source."""
        ids = [source.identifier(self.database) for source in (record.plan.sources if record.plan else ())]
        versions = {each: self.sources[each].version for each in ids if is_current and each in self.sources}
        progress = Progress(mode=record.progress.mode, cursors={each: versions.get(each) for each in ids})
        return Record(record.id, record.entry, progress)

    def add_reader(self, reader: Record) -> None:
        self._readers.append(reader)

    def respect(self, claimed: Mapping[TableName, Record]) -> None:
        self.claimed, self._readers = claimed, list(claimed.values())
        self._claimed_ids = {reader.id for reader in claimed.values()}

    def restrict_to(self, ids: set[str]) -> None:
        """For a side round: the tables that it has claimed."""
        self._own_ids = ids

    def may_write(self, id_: str) -> bool:
        """To a table or a source. DuckDB does not notice every conflict between two writers of a row."""
        return id_ not in self._claimed_ids if self._own_ids is None else id_ in self._own_ids

    def log(self, record: Record, result: RefreshResult) -> None:
        self._history.append((record, result))

    def log_failure(self, record: Record, message: str, failed_tests: Sequence[str] = ()) -> None:
        progress = record.progress
        progress.failed_tests = list(failed_tests) or progress.failed_tests
        progress.failures, progress.failed_at, progress.last_error = progress.failures + 1, time.time(), message
        self.log(record, RefreshResult(str(record.name), "failed", message, started_at=time.time(), error=message))

    def save(self) -> None:
        """Once, as the round ends."""
        edits = Edits(sources=self.sources.changed(), removed_sources=self.sources.removed(), history=self._history)
        for record in self.tables.values():
            stored = self._stored_tables.pop(record.id, None)
            if not stored or stored.entry.revision != record.entry.revision:
                edits.entries.append(record)
            if not stored or (record.progress_to_read is not stored.loaded and record.progress != stored.loaded):
                edits.progress.append(record)
            elif stored.data_time != record.data_time:
                edits.data_times.append(record)
        edits.removed_tables = list(self._stored_tables)
        assert all(map(self.may_write, edits.ids)), "a round wrote to what another has claimed"
        self.store.save(edits)


def not_dynamic(name: TableName) -> ConfigError:
    return ConfigError(f"{name} is not a dynamic table. `dbt-dynamic status` lists those that exist.")
