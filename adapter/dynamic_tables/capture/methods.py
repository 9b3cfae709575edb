"""Chooses how each source is captured."""

from __future__ import annotations

import logging
from functools import cache
from typing import TYPE_CHECKING

from dynamic_tables.capture.append_only import AppendOnlyCapture
from dynamic_tables.capture.binlog import BinlogCapture
from dynamic_tables.capture.capture import Capture
from dynamic_tables.capture.dynamic_table import DynamicTableCapture
from dynamic_tables.capture.files.capture import FileCapture
from dynamic_tables.capture.files.reader import file_reader
from dynamic_tables.capture.lake.capture import LakeCapture
from dynamic_tables.capture.snapshot import SnapshotCapture
from dynamic_tables.capture.stream import StreamCapture
from dynamic_tables.capture.triggers import why_no_triggers
from dynamic_tables.catalog.records import Record, Tracking
from dynamic_tables.plan.operators import Source

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

CHANGE_LOG = "change log"
LAKE = "lake versions"
METHODS: dict[str, type[Capture]] = {
    CHANGE_LOG: DynamicTableCapture,
    "stream": StreamCapture,
    "binlog": BinlogCapture,
    "append_only": AppendOnlyCapture,
    "files": FileCapture,
    LAKE: LakeCapture,
    "snapshot": SnapshotCapture,
}
_warn_once = cache(logging.getLogger("dynamic_tables").warning)


def choose_method(session: DuckDBSession, source: Source, tracking: Tracking, consumers: list[Record]) -> str:
    """For a source that is not a dynamic table of this database."""
    if not source.table:
        return "files" if file_reader(session.inspector, source.sql) else "snapshot"
    if "format" in tracking.config:
        return LAKE
    is_foreign = session.databases[source.table.key[0]][0] != "duckdb"
    if is_foreign or session.inspector.is_tiered(source.table) or session.inspector.changes_unwritten(source.table):
        return "snapshot"
    defaults = {consumer.definition.config.base_table_cdc_format for consumer in consumers}
    method = tracking.config.get("change_capture") or ("binlog" if "binlog" in defaults else "stream")
    if method == "binlog" != tracking.method and (obstacle := why_no_triggers(session, source.table)):
        _warn_once(f"{source} is captured by stream, not by binlog: {obstacle}.")
        return "stream"
    return method
