"""Merges the small files of our own tables, and removes their old snapshots."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.errors import EngineError
from dynamic_tables.names import TableName, literal

if TYPE_CHECKING:
    from dynamic_tables.engines.trino.session import TrinoSession

_INTERNAL_RETENTION = "1h"
_log = logging.getLogger("dynamic_tables")


def expire(session: TrinoSession, table: TableName) -> None:
    """Trino's default floor of a week is too long for a table that commits every minute."""
    age = _INTERNAL_RETENTION if table.schema == INTERNAL_SCHEMA else session.tuning.snapshot_retention
    with session.client.using(None, {f"{table.database}.expire_snapshots_min_retention": age}):
        _attempt(session, table, f"expire_snapshots(retention_threshold => {literal(age)})")


def compact(session: TrinoSession, table: TableName) -> None:
    """Expiry goes first, so that the snapshot which the catalog names outlives it."""
    expire(session, table)
    _attempt(session, table, f"optimize(file_size_threshold => {literal(session.tuning.small_file)})")


def _attempt(session: TrinoSession, table: TableName, procedure: str) -> None:
    try:
        session.execute(f"ALTER TABLE {table.sql} EXECUTE {procedure}")
    except EngineError as error:
        _log.warning(f"{table}: {procedure} failed ({error}). Its rows are not affected.")
