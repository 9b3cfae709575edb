"""Opens the catalog outside a round."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dynamic_tables.capture.feed import Feed
from dynamic_tables.catalog.catalog import Catalog, parents_first
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.base import Engine, Session
from dynamic_tables.names import TableName


@contextmanager
def reading(engine: Engine, database: str) -> Iterator[tuple[Session, Catalog]]:
    with engine.session(database) as session:
        session.begin_reading()
        yield session, session.catalog()


@contextmanager
def writing(engine: Engine, database: str) -> Iterator[tuple[Session, Catalog, Feed]]:
    with engine.lock(database), engine.session(database) as session:
        session.begin()
        catalog = session.catalog()
        catalog.store.prepare()
        feed = session.feed(catalog)
        yield session, catalog, feed
        feed.finish()
        catalog.save()
        session.commit()


def all_records(engine: Engine) -> dict[TableName, Record]:
    """Of every database, parents first."""
    records: list[Record] = []
    for database in engine.databases():
        with reading(engine, database) as (_, catalog):
            records += catalog.tables.values()
    return {record.name: record for record in parents_first(records)}
