"""Chooses how each source is captured."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dynamic_tables.capture.capture import Capture
from dynamic_tables.capture.dynamic_table import DynamicTableCapture
from dynamic_tables.capture.snapshot import SnapshotCapture
from dynamic_tables.capture.stream import StreamCapture
from dynamic_tables.catalog.records import Record, Tracking
from dynamic_tables.plan.operators import Source

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

CHANGE_LOG = "change log"
METHODS: dict[str, type[Capture]] = {
    CHANGE_LOG: DynamicTableCapture,
    "stream": StreamCapture,
    "snapshot": SnapshotCapture,
}


def choose_method(session: DuckDBSession, source: Source, tracking: Tracking, consumers: list[Record]) -> str:
    """For a source that is not a dynamic table of this database."""
    if not source.table or session.databases[source.table.key[0]][0] != "duckdb":
        return "snapshot"
    return "stream"
