"""Readies a database for serving, before any client is let in."""

from __future__ import annotations

import logging

from dynamic_tables.catalog.codec import SERVED, STREAM
from dynamic_tables.engines.duckdb.served.database import ServedDatabase
from dynamic_tables.engines.duckdb.served.log_tables import LOG_SCHEMA, LogTable, listing
from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import DynamicTableError, StartAgain
from dynamic_tables.names import TableName, quote
from dynamic_tables.plan.operators import Source
from dynamic_tables.refresh.access import writing

_log = logging.getLogger("dynamic_tables")


def take_over(database: ServedDatabase) -> None:
    """Finds what was written while no server ran, and has each source logged from here on."""
    engine = database.engine
    for name in engine.databases():
        with writing(engine, name) as transaction:
            catalog, session = transaction.catalog, transaction.session
            needed = {LogTable.of(name, each).name for each in catalog.sources.values() if each.method == SERVED}
            for stale in {log for (log,) in session.fetch(listing(name))} - needed:
                session.execute(f"DROP TABLE {quote(name)}.{LOG_SCHEMA}.{quote(stale)}")
            readers = {
                source: record.name
                for record in catalog.tables.values()
                for source in (record.plan.sources if record.plan else ())
                if (tracking := catalog.sources.get(source.identifier(name))) and tracking.method in (STREAM, SERVED)
            }
        for source, reader in readers.items():
            _capture(engine, reader, source)


def _capture(engine: Engine, reader: TableName, source: Source) -> None:
    try:
        with writing(engine, reader.database) as transaction:
            transaction.feed.capture(transaction.catalog.get(reader), source, ())
    except StartAgain:
        _capture(engine, reader, source)
    except DynamicTableError as error:
        _log.debug(f"{source} is left to its first refresh: {error}")
