"""The feed on DuckDB: each source is captured once a round, and each consumer reads from its own cursor."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.codec import APPEND_ONLY, CHANGE_LOG, MIRROR
from dynamic_tables.catalog.progress import AheadCursor, Cursor
from dynamic_tables.catalog.records import Record
from dynamic_tables.catalog.tracking import Memo, Tracking
from dynamic_tables.config import SourceConfig
from dynamic_tables.engines.duckdb.capture import read_ahead
from dynamic_tables.engines.duckdb.capture.capture import Capture
from dynamic_tables.engines.duckdb.capture.change_log import ChangeLog
from dynamic_tables.engines.duckdb.capture.comparison import layout_of, rows_in
from dynamic_tables.engines.duckdb.capture.methods import METHODS, choose_method
from dynamic_tables.engines.duckdb.capture.mirrors.mirrors import Mirrors
from dynamic_tables.engines.duckdb.capture.tables.dynamic_table import DynamicTableCapture
from dynamic_tables.engines.feed import Change, Reading, Unknown
from dynamic_tables.errors import EngineError
from dynamic_tables.names import digest
from dynamic_tables.plan.operators import Source
from dynamic_tables.rules.changes import SourceDelta, SourceRows

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

T = TypeVar("T")


class DuckDBFeed:
    def __init__(self, session: DuckDBSession, catalog: Catalog) -> None:
        self._session = session
        self._catalog = catalog
        self._logs: dict[str, ChangeLog] = {}
        self._polled: set[Source] = set()
        self._to_reread: set[Source] = set()
        self._captures: dict[str, Capture[Any]] = {}
        self._mirrors = Mirrors(session, catalog, self._mirror_changed)

    def configure(self, source: Source, config: SourceConfig) -> None:
        tracking = self._catalog.tracking(source)
        earlier, tracking.config = tracking.config, config
        if source.table and (config.is_mirrored or earlier.is_mirrored):
            self._mirrors.configure(source.table, tracking)
            if self._session.served:
                self._session.served.sources.note_write(source.table)

    def prepare(self, consumer: Record) -> None:
        self._mirrors.sync_inputs(consumer)
        self._prepare_files(consumer)

    def _prepare_files(self, consumer: Record) -> None:
        for source in consumer.plan.sources if consumer.plan else ():
            tracking = None if source.table else self._catalog.sources.get(source.identifier(self._catalog.database))
            if tracking and tracking.method:
                self._capture(source, tracking).prepare()

    def force_reread(self, consumer: Record) -> None:
        self._to_reread.update(consumer.plan.sources if consumer.plan else ())
        self._mirrors.to_reload.update(source.table for source in self._to_reread if source.table)

    def capture(self, consumer: Record, source: Source, columns: Sequence[str]) -> None:
        self._mending(source, columns, partial(self._follow, consumer, source, columns))

    def read(self, consumer: Record, source: Source, columns: Sequence[str]) -> Reading:
        def read() -> Reading:
            tracking = self._follow(consumer, source, columns)
            return Reading(self._unread(consumer, tracking, columns), tracking.version, tracking.rows)

        return self._mending(source, columns, read)

    def _mending(self, source: Source, columns: Sequence[str], work: Callable[[], T]) -> T:
        tracking = self._catalog.tracking(source)
        try:
            with self._session.trace.purpose(f"Find what changed in {source}, and keep track of it."):
                return work()
        except EngineError as error:
            if not re.match(rf"Catalog Error: Table with name \S*source_{tracking.id}_\S+ does not exist", str(error)):
                raise
        tracking.logged_rows = 0
        self._restart(source, tracking, columns, Unknown(f"a table that tracked the changes of {source} was dropped"))
        return work()

    def _follow(self, consumer: Record, source: Source, columns: Sequence[str]) -> Tracking:
        tracking = self._catalog.tracking(source)
        cursor = consumer.progress.cursors.setdefault(tracking.id, None)
        self._catalog.note_cursors(consumer)
        if source not in self._polled:
            self._polled.add(source)
            self._poll(source, tracking, columns)
        if not set(columns) <= {name for name, _ in tracking.columns}:
            with self._capture(source, tracking).widening():
                self._start(source, tracking, columns)
            self._log(tracking).widen(self.rows(source))
        elif cursor is None or consumer.definition.config.refresh_mode == "incremental":
            self._capture(source, tracking).add_consumer()
        return tracking

    def _unread(self, consumer: Record, tracking: Tracking, columns: Sequence[str]) -> Change:
        cursor = consumer.progress.cursors.get(tracking.id)
        logged = self._log(tracking).since(_version(cursor), columns)
        if isinstance(cursor, AheadCursor):
            return read_ahead.subtracted(self._session, consumer, tracking, columns, logged)
        return logged

    def rows(self, source: Source) -> SourceRows:
        tracking = self._catalog.tracking(source)
        if not tracking.method:
            return SourceRows(source.table.sql if source.table else source.sql)
        return self._capture(source, tracking).current()

    def method(self, source: Source) -> str:
        return self._wanted_method(source, self._catalog.tracking(source))

    def typical_change(self, source: Source, columns: Sequence[str], relation: str) -> SourceDelta:
        tracking = self._catalog.tracking(source)
        parent = self._catalog.tables.get(source.table) if source.table else None
        captured = parent.progress.columns if parent else tracking.columns
        unseen = [[name, ""] for name in columns if all(name != known for known, _ in captured)]
        rows = rows_in(relation, layout_of([*captured, *unseen]))
        if self.method(source) == APPEND_ONLY:
            return SourceDelta(rows, 1, inserts_only=True)
        return SourceDelta(rows, 2, is_net=True)

    def size(self, source: Source) -> int:
        return self._catalog.tracking(source).rows

    def stale_copies(self, consumer: Record) -> list[str]:
        return self._mirrors.stale_inputs(consumer)

    def held_wal(self) -> dict[str, int | None]:
        return {slot: size for source in self._mirrors.sources() for slot, size in source.held_wal().items()}

    def wants_diff(self, table: Record) -> bool:
        tracking = self._catalog.sources.get(table.id)
        if not tracking or tracking.method != CHANGE_LOG:
            return False
        return DynamicTableCapture(self._session, Source(table.name), tracking, self._catalog).is_as_published()

    def publish(self, table: Record, change: Change) -> None:
        source, tracking = Source(table.name), self._catalog.sources.get(table.id)
        if not tracking or not tracking.method:
            return
        if tracking.method != CHANGE_LOG or tracking.fingerprint != table.progress.fingerprint:
            self._restart(
                source,
                tracking,
                (),
                change if isinstance(change, Unknown) else Unknown(f"{source} was rebuilt"),
            )
            return
        DynamicTableCapture(self._session, source, tracking, self._catalog).follow(change)
        tracking.rows = table.progress.rows
        self._log(tracking).add(change)

    def finish(self) -> None:
        cursors = self._cursors()
        self._mirrors.release_unread()
        for seen in self._catalog.sources.to_read():
            is_settled = seen.id in cursors and seen.id not in self._logs and not seen.config.binlog_ttl
            if is_settled or not self._catalog.may_write(seen.id):
                continue
            tracking = self._catalog.sources[seen.id]
            if tracking.id not in cursors:
                self._abandon(tracking)
                continue
            if tracking.config.binlog_ttl and tracking.method and tracking.id not in self._logs:
                METHODS[tracking.method].trim(self._session, tracking)
                self._log(tracking).expire()
            if tracking.id in self._logs:
                self._logs[tracking.id].keep_for(cursors[tracking.id])
        for capture in self._captures.values():
            capture.finish()
        if self._session.served:
            self._session.after_commit.append(partial(self._session.served.note_catalog, self._catalog))

    def _cursors(self) -> dict[str, list[int]]:
        """By source, for each that has a consumer."""
        cursors: dict[str, list[int]] = {}
        for record in self._catalog.readers():
            for source_id, cursor in record.progress_to_read.cursors.items():
                version = _version(cursor)
                cursors.setdefault(source_id, []).extend([] if version is None else [version])
        return cursors

    def _poll(self, source: Source, tracking: Tracking, columns: Sequence[str]) -> None:
        method = self._wanted_method(source, tracking)
        if source.table and method == MIRROR:
            self._mirrors.sync(source.table)
        if not tracking.method:
            self._restart(source, tracking, columns, Unknown(f"{source} is a new input"))
        elif (method == MIRROR) != (tracking.method == MIRROR):
            self._restart(source, tracking, columns, Unknown(f"{source} became, or stopped being, a mirrored source"))
        elif (method == CHANGE_LOG) != (tracking.method == CHANGE_LOG):
            self._restart(source, tracking, columns, Unknown(f"{source} became, or stopped being, a dynamic table"))
        elif not self._has_same_columns(source, tracking):
            self._restart(source, tracking, columns, Unknown(f"the columns of {source} changed"))
        else:
            capture = self._capture(source, tracking)
            if not (capture.follows_database and source.table and self._session.is_untouched(source.table)):
                self._log(tracking).add(capture.poll())
            if source in self._to_reread or method != tracking.method:
                self._log(tracking).add(capture.recheck())
            if method != tracking.method:
                self._restart(source, tracking, columns, None)
        self._log(tracking).expire()

    def _mirror_changed(self, tracking: Tracking, change: Change) -> None:
        if tracking.method == MIRROR:
            self._log(tracking).add(change)

    def _restart(self, source: Source, tracking: Tracking, columns: Sequence[str], change: Change) -> None:
        self._log(tracking).store()  # The latest change may be in one of the capture's tables.
        self._stop(tracking)
        self._log(tracking).add(change)
        tracking.method = self._wanted_method(source, tracking)
        tracking.memo = METHODS[tracking.method].memo_type()
        width = len(tracking.columns)
        self._start(source, tracking, columns)
        if len(tracking.columns) > width:
            self._log(tracking).widen(self.rows(source))

    def _start(self, source: Source, tracking: Tracking, columns: Sequence[str]) -> None:
        tracking.fingerprint, tracking.collations = self._fingerprint(source)
        types = dict(self._describe(source))
        names = dict.fromkeys([*(name for name, _ in tracking.columns), *columns])
        tracking.columns = [[name, types[name]] for name in names if name in types]
        self._capture(source, tracking).start()

    def _stop(self, tracking: Tracking) -> None:
        if tracking.method:
            METHODS[tracking.method].stop(self._session, tracking)
            self._session.drop_internal(f"source_{tracking.id}_capture_")
        tracking.method, tracking.memo = None, Memo()
        self._captures.pop(tracking.id, None)

    def _abandon(self, tracking: Tracking) -> None:
        if tracking.method:
            self._stop(tracking)
            self._session.drop_internal(f"source_{tracking.id}_")
            self._catalog.sources[tracking.id] = Tracking(
                tracking.id, tracking.label, tracking.config, replication=tracking.replication
            )
        if tracking.config == SourceConfig():
            del self._catalog.sources[tracking.id]

    def _has_same_columns(self, source: Source, tracking: Tracking) -> bool:
        fingerprint, collations = self._fingerprint(source)
        if fingerprint == tracking.fingerprint:
            return True
        types = dict(self._describe(source))
        tracking.fingerprint = fingerprint
        return collations == tracking.collations and all(types.get(name) == type_ for name, type_ in tracking.columns)

    def _fingerprint(self, source: Source) -> tuple[str, str]:
        if not source.table:
            return digest(repr(self._describe(source))), ""
        found = self._session.inspector.find(source.table.key)
        if not found:
            raise EngineError(f"its source {source} does not exist")
        return found.fingerprint, found.collations

    def _describe(self, source: Source) -> list[tuple[str, str]]:
        inspector = self._session.inspector
        return (
            inspector.describe(f"SELECT * FROM {source.table.sql}")
            if source.table
            else inspector.describe_external(source.sql)
        )

    def _wanted_method(self, source: Source, tracking: Tracking) -> str:
        if source.table in self._catalog.tables:
            return CHANGE_LOG
        return choose_method(self._session, source, tracking, self._catalog.consumers(tracking.id))

    def _capture(self, source: Source, tracking: Tracking) -> Capture[Any]:
        if tracking.id not in self._captures:
            self._captures[tracking.id] = METHODS[tracking.method or ""](self._session, source, tracking, self._catalog)
        return self._captures[tracking.id]

    def _log(self, tracking: Tracking) -> ChangeLog:
        return self._logs.setdefault(tracking.id, ChangeLog(self._session, tracking))


def _version(cursor: Cursor | None) -> int | None:
    return cursor.version if isinstance(cursor, AheadCursor) else cast(int | None, cursor)
