"""Chooses how each source is captured."""

from __future__ import annotations

import logging
from functools import cache
from typing import TYPE_CHECKING, Any

from dynamic_tables.catalog.codec import APPEND_ONLY, BINLOG, CHANGE_LOG, FILES, MIRROR, SERVED, SNAPSHOT, STREAM
from dynamic_tables.catalog.records import Record
from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.duckdb.capture.capture import Capture
from dynamic_tables.engines.duckdb.capture.files.capture import FileCapture
from dynamic_tables.engines.duckdb.capture.files.reader import file_reader
from dynamic_tables.engines.duckdb.capture.mirrors.capture import MirrorCapture
from dynamic_tables.engines.duckdb.capture.snapshot import SnapshotCapture
from dynamic_tables.engines.duckdb.capture.tables.append_only import AppendOnlyCapture
from dynamic_tables.engines.duckdb.capture.tables.binlog import BinlogCapture
from dynamic_tables.engines.duckdb.capture.tables.dynamic_table import DynamicTableCapture
from dynamic_tables.engines.duckdb.capture.tables.served import ServedCapture, can_be_logged
from dynamic_tables.engines.duckdb.capture.tables.stream import StreamCapture
from dynamic_tables.engines.duckdb.capture.tables.triggers import why_no_triggers
from dynamic_tables.plan.operators import Source

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

METHODS: dict[str, type[Capture[Any]]] = {
    CHANGE_LOG: DynamicTableCapture,
    STREAM: StreamCapture,
    SERVED: ServedCapture,
    BINLOG: BinlogCapture,
    APPEND_ONLY: AppendOnlyCapture,
    FILES: FileCapture,
    MIRROR: MirrorCapture,
    SNAPSHOT: SnapshotCapture,
}
_warn_once = cache(logging.getLogger("dynamic_tables").warning)


def choose_method(session: DuckDBSession, source: Source, tracking: Tracking, consumers: list[Record]) -> str:
    """For a source that is not a dynamic table of this database."""
    if not source.table:
        return FILES if file_reader(session.inspector, source.sql) else SNAPSHOT
    if tracking.config.is_mirrored:
        return MIRROR
    if tracking.config.loaded_by:
        return SNAPSHOT
    is_foreign = session.databases[source.table.key[0]][0] != "duckdb"
    if is_foreign or session.inspector.is_tiered(source.table) or session.inspector.changes_unwritten(source.table):
        return SNAPSHOT
    defaults = {
        consumer.definition.config.base_table_cdc_format
        for consumer in consumers
        if source.table not in consumer.entry.borrowed
    }
    method = tracking.config.change_capture or (BINLOG if BINLOG in defaults else STREAM)
    if method == BINLOG != tracking.method and (obstacle := why_no_triggers(session, source.table)):
        _warn_once(f"{source} is captured by stream, not by binlog: {obstacle}.")
        method = STREAM
    return SERVED if method == STREAM and can_be_logged(session, source.table) else method
