"""What changed in each source, from Iceberg's snapshots. A cursor is a snapshot id."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.progress import Cursor, SnapshotCursor
from dynamic_tables.catalog.records import Record
from dynamic_tables.config import SourceConfig
from dynamic_tables.engines.feed import Change, Reading, Unknown
from dynamic_tables.engines.trino import published_changes, snapshots
from dynamic_tables.engines.trino.capture import SnapshotDiff, listing_name
from dynamic_tables.engines.trino.client import Missing, Rejected
from dynamic_tables.engines.trino.snapshots import History
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, digest
from dynamic_tables.plan.inspector import Described
from dynamic_tables.plan.operators import Source
from dynamic_tables.rules.changes import SourceDelta, SourceRows

if TYPE_CHECKING:
    from dynamic_tables.engines.trino.session import TrinoSession

_log = logging.getLogger("dynamic_tables")


@dataclass(frozen=True)
class _Pin:
    """The version of a source that a whole round reads."""

    snapshot: int | None
    rows: int = 0
    fields: frozenset[int] = frozenset()
    """A column that is dropped and added again keeps its name and type, but not its number."""
    why_none: str = ""


class SnapshotFeed:
    def __init__(self, session: TrinoSession, catalog: Catalog) -> None:
        self._session, self._catalog = session, catalog
        self._pins: dict[TableName, _Pin] = {}
        self._histories: dict[TableName, History] = {}
        self._changes: dict[tuple[object, ...], Change] = {}

    def configure(self, source: Source, config: SourceConfig) -> None:
        """Snapshots need no setting."""
        if config.format == "postgres":
            raise ConfigError(
                f"{source}: format postgres works only on DuckDB. Remove it, and read the table through "
                "Trino's PostgreSQL connector."
            )

    def prepare(self, consumer: Record) -> None:
        """No source is ours to materialize."""

    def force_reread(self, consumer: Record) -> None:
        """A snapshot cannot miss a change."""

    def capture(self, consumer: Record, source: Source, columns: Sequence[str]) -> None:
        """Iceberg keeps the changes itself."""

    def read(self, consumer: Record, source: Source, columns: Sequence[str]) -> Reading:
        table, source_id = _table(source), source.identifier(self._session.database)
        pin, parent = self._pin(table), self._catalog.tables.get(table)
        described = self._session.inspector.columns(table) or []
        last_published = parent.progress.storage.last_published if parent else 0
        columns_digest, field_ids = digest(repr(described)), tuple(sorted(pin.fields))
        cursor = SnapshotCursor(pin.snapshot, len(described), columns_digest, last_published, field_ids)
        self._session.publication.cursors[source_id] = cursor
        self._session.reads_large_tables |= pin.rows >= self._session.tuning.large_rows
        earlier = _snapshot_cursors(consumer.progress.cursors).get(source_id)

        change: Change
        if pin.snapshot is None:
            change = Unknown(f"{source} {pin.why_none}")
        elif not earlier or earlier.snapshot is None:
            change = Unknown(f"{source} had not been read at a snapshot")
        elif not _keeps_columns(earlier, described, pin):
            change = Unknown(f"the columns of {source} changed")
        elif earlier.snapshot == pin.snapshot:
            change = None
        elif consumer.progress.pending or not consumer.progress.has_state:
            same = self._history(table).same_rows(earlier.snapshot, pin.snapshot)
            change = None if same else Unknown(f"{source} changed, and there was no state yet")
        else:
            key = (table, earlier.snapshot, *columns)
            if key not in self._changes:
                types = {name: dict(described)[name] for name in columns}
                try:
                    self._changes[key] = self._change(table, earlier.snapshot, pin.snapshot, types)
                except Rejected as error:
                    self._changes[key] = Unknown(f"the changes of {source} could not be read ({error})")
            change = self._changes[key]
        return Reading(change, cursor, pin.rows)

    def rows(self, source: Source) -> SourceRows:
        table = _table(source)
        snapshot = self._pin(table).snapshot if self._session.is_writing else None
        return SourceRows(table.sql if snapshot is None else snapshots.as_of(table, snapshot))

    def method(self, source: Source) -> str:
        if source.table in self._catalog.tables:
            return "its own refreshes"
        return "a full read" if self._pin(_table(source)).snapshot is None else "Iceberg snapshots"

    def typical_change(self, source: Source, columns: Sequence[str], relation: str) -> SourceDelta:
        return SourceDelta(SourceRows(relation, {name: f"c{place}" for place, name in enumerate(columns)}), 2)

    def size(self, source: Source) -> int:
        return self._pin(_table(source)).rows

    def stale_copies(self, consumer: Record) -> list[str]:
        return []

    def held_wal(self) -> dict[str, int | None]:
        return {}

    def wants_diff(self, table: Record) -> bool:
        """Also where a source has no snapshots: every refresh is then a rebuild, and most find nothing to write."""
        has_blind_source = any(cursor.snapshot is None for cursor in self._session.publication.cursors.values())
        has_consumers = bool(self._catalog.consumers(table.id))
        return (has_consumers or has_blind_source) and not table.progress.pending

    def publish(self, table: Record, change: Change) -> None:
        before = table.progress.storage.snapshot
        self._session.publication.finish()
        if (
            isinstance(change, SourceDelta)
            and before
            and self._session.publication.follows_on
            and self._catalog.consumers(table.id)
        ):
            published_changes.publish(table, before, change)

    def finish(self) -> None:
        for table in self._catalog.tables.values():
            cursors = (_snapshot_cursors(each.progress.cursors)[table.id] for each in self._catalog.consumers(table.id))
            read = min((cursor.last_published for cursor in cursors), default=table.progress.storage.last_published)
            published_changes.forget_up_to(table, read)

    def tables_in_use(self) -> set[str]:
        """The scratch tables and file lists that a later round needs."""
        used = set()
        for record in self._catalog.tables.values():
            intent, storage = self._session.catalog_store.intents.get(record.id), record.progress.storage
            is_open = intent and intent.onto == storage.snapshot
            for cursors in (record.progress.cursors, intent.cursors if intent and is_open else {}):
                used |= {
                    listing_name(id_, at.snapshot) for id_, at in _snapshot_cursors(cursors).items() if at.snapshot
                }
            used |= {name for step in storage.published for name in re.findall(r'"(scratch_\w+)"', step.relation)}
        return used

    def settle(self, table: Record) -> None:
        """After a table's refresh: the rest of the round reads what that left."""
        self._histories.pop(table.name, None)
        if snapshot := table.progress.storage.snapshot:
            self._pins[table.name] = _Pin(snapshot, table.progress.rows)

    def _pin(self, table: TableName) -> _Pin:
        if table not in self._pins:
            self._pins[table] = self._look_at(table)
        return self._pins[table]

    def _look_at(self, table: TableName) -> _Pin:
        inspector, is_ours = self._session.inspector, table in self._catalog.tables
        try:
            history = self._history(table)
            if history.head is None:
                return _Pin(None, why_none="has no snapshot yet")
            # A snapshot is read with the columns of its time, and ALTER TABLE makes no snapshot.
            columns = inspector.describe(f"SELECT * FROM {snapshots.as_of(table, history.head)}")
            is_same = columns == inspector.columns(table)
            fields = snapshots.field_ids(self._session.client, table, history.head) if is_same and not is_ours else ()
            if not is_same or len(fields) > len(columns):
                return _Pin(None, why_none="has not been written to since its columns changed")
        except Missing:
            return _Pin(None, why_none="is not an Iceberg table, so its changes cannot be seen")
        except Rejected as error:
            return _Pin(None, why_none=f"has no snapshots that could be read ({error})")
        rows = history.snapshots[history.head].stored_rows
        if self._session.is_writing and rows >= self._session.tuning.large_rows and not is_ours:
            try:
                SnapshotDiff(self._session, table).keep_listing(history.head)
            except Rejected as error:
                _log.warning(f"{table}: its files could not be listed ({error}), so whole snapshots are compared.")
        return _Pin(history.head, rows, frozenset(fields))

    def _history(self, table: TableName) -> History:
        if table not in self._histories:
            self._histories |= snapshots.histories(self._session.client, [table])
        return self._histories[table]

    def _change(self, table: TableName, old: int, new: int, columns: dict[str, str]) -> Change:
        if parent := self._catalog.tables.get(table):
            path = published_changes.between(parent, old, new, lambda: self._history(table))
            if path is not None:
                return published_changes.combined(path, columns)
        history, diff = self._history(table), SnapshotDiff(self._session, table)
        commits = history.since(old, new)
        if history.same_rows(old, new):
            return None
        if old not in history.snapshots:
            return Unknown(f"the snapshot of {table} that it last read has expired, or the table was created anew")
        if commits and diff.has_listings(old, new):
            return diff.of_changed_files(old, commits, columns)
        if not commits and self._pins[table].rows >= self._session.tuning.large_rows:
            return Unknown(f"{table} was replaced or rolled back")
        return diff.of_whole_snapshots(old, new, columns)


def _keeps_columns(cursor: SnapshotCursor, described: Described, pin: _Pin) -> bool:
    """Columns may have been added at the end."""
    has_same_names = cursor.columns_digest == digest(repr(described[: cursor.width]))
    return has_same_names and pin.fields.issuperset(cursor.field_ids)


def _snapshot_cursors(cursors: Mapping[str, Cursor | None]) -> dict[str, SnapshotCursor]:
    return {source_id: cursor for source_id, cursor in cursors.items() if isinstance(cursor, SnapshotCursor)}


def _table(source: Source) -> TableName:
    assert source.table, "the reader makes no other kind of source"
    return source.table
