"""The feed of a side round, which writes nothing that the readers of a source share.

A user's table may have been written between its capture and this round's snapshot. That change is found without being
recorded, and each reader takes it with the logged ones. The log will have it later, so the reader keeps a copy to
subtract, and its cursor says so.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.codec import CHANGE_LOG, MIRROR
from dynamic_tables.catalog.progress import AheadCursor, Cursor
from dynamic_tables.catalog.records import Record, copy_of
from dynamic_tables.engines.duckdb.capture import read_ahead
from dynamic_tables.engines.duckdb.capture.feed import DuckDBFeed
from dynamic_tables.engines.duckdb.capture.methods import METHODS
from dynamic_tables.engines.feed import Change, Reading, Unknown
from dynamic_tables.errors import EngineError, NotCaptured
from dynamic_tables.names import TableName, fold
from dynamic_tables.plan.operators import Source
from dynamic_tables.rules.changes import SourceDelta

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

_BELOW_ANY_FLOOR = -1


class DuckDBSideFeed(DuckDBFeed):
    def __init__(self, session: DuckDBSession, catalog: Catalog, before: DuckDBSession) -> None:
        super().__init__(session, catalog)
        self._served = before.served
        self._own: set[str] = set()
        self._uncaptured: dict[Source, Change] = {}
        self._read_ahead: list[tuple[Record, Source, SourceDelta]] = []

    def claim(self, tables: Iterable[Record]) -> bool:
        records = list(tables)
        self._own.update(record.id for record in records)
        plans = [record.plan for record in records if record.plan]
        for source in (source for plan in plans for source in plan.sources):
            if source not in self._uncaptured and source.identifier(self._catalog.database) not in self._own:
                self._uncaptured[source] = self._peek(source)
        return any(self._uncaptured.values()) or any(plan.untracked for plan in plans)

    def prepare(self, consumer: Record) -> None:
        self._prepare_files(consumer)

    def force_reread(self, consumer: Record) -> None:
        """The round before has done that."""

    def read(self, consumer: Record, source: Source, columns: Sequence[str]) -> Reading:
        if source.identifier(self._catalog.database) in self._own:
            return super().read(consumer, source, columns)
        tracking = self._catalog.tracking(source)
        if source not in self._uncaptured or not set(columns) <= {name for name, _ in tracking.columns}:
            raise NotCaptured
        change, later = self._unread(consumer, tracking, columns), self._uncaptured[source]
        cursor: Cursor = tracking.version
        if isinstance(later, Unknown):
            change, cursor = later, _BELOW_ANY_FLOOR
        elif later:
            change = read_ahead.combined(self._session, tracking, columns, change, later, 1)
            cursor = AheadCursor(tracking.version)
            self._read_ahead.append((consumer, source, later))
        return Reading(change, cursor, tracking.rows)

    def finish(self) -> None:
        # Only now, since a rebuild drops all of a table's state.
        for consumer, source, change in self._read_ahead:
            read_ahead.keep(self._session, consumer, self._catalog.tracking(source), change)
        cursors = self._cursors()
        for source_id in self._own & self._logs.keys():
            self._logs[source_id].keep_for(cursors.get(source_id, []))

    def note_committed(self, catalog: Catalog) -> None:
        if self._served:
            self._served.note_catalog(catalog)

    def _peek(self, source: Source) -> Change:
        tracking = copy_of(self._catalog.sources.get(source.identifier(self._catalog.database)))
        if not tracking or not tracking.method:
            raise NotCaptured
        if not source.table or tracking.method in (CHANGE_LOG, MIRROR):
            return None
        try:
            if not self._has_same_columns(source, tracking):
                raise NotCaptured
            if self._is_untouched(source.table):
                return None
            return METHODS[tracking.method](self._session, source, tracking, self._catalog).peek()
        except EngineError:
            raise NotCaptured from None

    def _is_untouched(self, table: TableName) -> bool:
        # The server counts from the last capture in the table's own database, which may be later than ours.
        served = self._session.served
        return bool(served and table.key[0] == fold(self._catalog.database) and served.is_untouched(table))
