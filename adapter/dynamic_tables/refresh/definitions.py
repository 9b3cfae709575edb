"""Puts a definition into the catalog, or takes one out."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.plan_json import outdated
from dynamic_tables.catalog.records import Entry, Record
from dynamic_tables.definition import Definition
from dynamic_tables.engines import registrations
from dynamic_tables.engines.session import INTERNAL_SCHEMA, Session
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName
from dynamic_tables.refresh.past import backfill_source
from dynamic_tables.syntax.statements import same_query, same_tokens

_log = logging.getLogger("dynamic_tables")
_LIMIT_STATE = {"immutable_where", "partition_active_time", "state_ttl"}
_SHAPE_STATE = _LIMIT_STATE | {"partition_by", "partition_time_format"}


def register(session: Session, catalog: Catalog, name: TableName, definition: Definition, may_replace: bool) -> Record:
    record = catalog.tables.get(name)
    if record:
        _redefine(session, record, definition)
    else:
        record = catalog.tables[name] = _new_record(session, name, definition, may_replace)
    if location := definition.config.cold_location:
        # The runner may start in another directory.
        record.progress.storage.wanted_cold_location = os.path.abspath(os.path.expanduser(location))
    return record


def _new_record(session: Session, name: TableName, definition: Definition, may_replace: bool) -> Record:
    if name.key[1] == INTERNAL_SCHEMA:
        raise ConfigError(f"{name}: the schema {INTERNAL_SCHEMA} holds internal tables. Choose another.")
    record = Record(name.identifier(session.database), Entry(name, definition))
    record.progress.storage.database_name = session.database
    if not may_replace and backfill_source(record) != name and session.inspector.find(name.key):
        raise ConfigError(f"{name} already exists, and is not a dynamic table. Drop it, or choose another name.")
    return record


def _redefine(session: Session, record: Record, definition: Definition) -> None:
    earlier, progress = record.definition, record.progress
    cause = None
    if not same_query(earlier.sql, definition.sql):
        cause = "its SQL changed"
    elif not _pin_the_same(session.pinned(earlier), session.pinned(definition)):
        cause = "the settings that it pins, such as the time zone, changed"
    elif earlier.columns_ddl != definition.columns_ddl:
        cause = "its contract changed"
    record.entry = replace(record.entry, definition=definition, plan_json=None if cause else record.entry.plan_json)
    if not cause and not same_tokens(earlier.sql, definition.sql):
        # Capitals can reach a column's name or an UNPIVOT's values, which only the plan shows.
        record.entry = replace(record.entry, plan_json=outdated(record.entry.plan_json, session.database))
    if keys := _SHAPE_STATE.intersection(earlier.config.differences(definition.config)):
        shapes_state = any(getattr(d.config, key) for d in (earlier, definition) for key in _LIMIT_STATE)
        cause = cause or (f"{', '.join(sorted(keys))} changed" if shapes_state else None)
    progress.pending, progress.storage.config_fault = progress.pending or cause, None
    if cause and progress.filled and earlier.config.freezes_rows:
        progress.storage.built_by = progress.storage.built_by or earlier
    if progress.filled and definition.config.backfill_from not in (None, earlier.config.backfill_from):
        _log.warning(f"{record.name}: backfill_from has no effect now, since it applies only at the first build.")
    if progress.failures:
        progress.suspended, progress.failures = False, 0


def _pin_the_same(earlier: dict[str, Any], now: dict[str, Any]) -> bool:
    """An earlier release pinned fewer of the session's settings. That it did not pin one is no change."""
    known = {name: value for name, value in now.get("session", {}).items() if name in earlier.get("session", {})}
    return earlier == (now | {"session": known} if "session" in now else now)


def refuse_if_read(name: TableName, staying: Iterable[Record]) -> None:
    if dependents := dict.fromkeys(str(other.name) for other in staying if name in other.inputs):
        raise ConfigError(f"{name} is read by {', '.join(dependents)}. Drop those first, or together with it.")


def unregister(session: Session, catalog: Catalog, record: Record, drop: bool) -> None:
    """Removes a table's state and record, and with `drop` the table too."""
    name = record.name
    if drop:
        refuse_if_read(name, catalog.readers())
    del catalog.tables[name]
    session.drop_internal(f"state_{record.id}_")
    if drop:
        session.drop_table(name)
    session.table_store(record).dismantle(keep_rows=not drop)
    registrations.forget(session, record)
