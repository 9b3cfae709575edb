"""Opens the catalog."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.graph import Graph
from dynamic_tables.catalog.records import Record
from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.definition import Definition
from dynamic_tables.engines.claims import Claims
from dynamic_tables.engines.engine import Engine
from dynamic_tables.engines.feed import Feed
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import naming
from dynamic_tables.names import TableName
from dynamic_tables.recursion import deep_recursion
from dynamic_tables.refresh.adoption import adopt_registered_models
from dynamic_tables.refresh.past import as_pinned
from dynamic_tables.refresh.renames import follow_rename

_log = logging.getLogger("dynamic_tables")


class Transaction:
    """A session that writes, with the catalog and the sources as of its snapshot. Its caller holds the lock."""

    def __init__(self, engine: Engine, session: Session, claims: Claims, is_beside: bool = False) -> None:
        """`is_beside`: it will let go of the lock, so it leaves new registrations to others."""
        self.session = session
        self.snapshot_time = session.begin()
        with session.trace.phase("catalog"):
            self.catalog = session.load_catalog() if is_beside else _open_catalog(engine, session, claims.readers)
            self.catalog.respect(claims.readers)
            self.catalog.store.prepare()
        self.feed: Feed = session.feed(self.catalog)
        self.warnings: list[str] = []
        """Logged once they have come true."""

    def commit(self) -> None:
        with self.session.trace.phase("commit"):
            self.feed.finish()
            self.catalog.save()
            self.session.commit()
        for warning in self.warnings:
            _log.warning(warning)


@contextmanager
def reading(engine: Engine, database: str) -> Iterator[tuple[Session, Catalog]]:
    with deep_recursion(), engine.session(database) as session:
        session.begin_reading()
        with session.trace.phase("catalog"):
            catalog = _open_catalog(engine, session)
        yield session, catalog


@contextmanager
def reading_table(engine: Engine, name: TableName) -> Iterator[tuple[Session, Catalog, Record]]:
    """Under the settings that the table pins, and without those that only its refreshes ask for."""
    with reading(engine, name.database) as (session, catalog):
        record = catalog.get(name)
        with as_pinned(session, record.definition), naming(name):
            yield session, catalog, record


@contextmanager
def writing(engine: Engine, database: str, tables: Collection[TableName] = ()) -> Iterator[Transaction]:
    """`tables` are those that it changes. It waits for the side rounds that are refreshing any of them."""
    with deep_recursion(), engine.lock(database) as claims:
        claims.wait_for(tables)
        with engine.session(database) as session:
            transaction = Transaction(engine, session, claims)
            yield transaction
            transaction.commit()


def read_graph(engine: Engine, with_sizes: bool = False) -> Graph:
    """Of every database. Sizes cost more than all the rest."""
    records: list[Record] = []
    sources: dict[tuple[str, str], Tracking] = {}
    sizes: dict[TableName, int] = {}
    held_wal: dict[str, int | None] = {}
    for database in engine.databases():
        with reading(engine, database) as (session, catalog):
            records += catalog.tables.values()
            sources |= {(database, source_id): tracking for source_id, tracking in catalog.sources.items()}
            if with_sizes:
                by_id = catalog.store.state_bytes()
                sizes |= {name: by_id.get(record.id, 0) for name, record in catalog.tables.items()}
                if any(tracking.replication for tracking in catalog.sources.values()):
                    held_wal |= session.feed(catalog).held_wal()
    graph = Graph(records, sources, sizes)
    graph.held_wal = held_wal
    return graph


def read_held_wal(engine: Engine) -> dict[str, int | None]:
    return dict(read_graph(engine, with_sizes=True).held_wal)


def read_definitions(engine: Engine) -> dict[TableName, Definition]:
    return {name: record.definition for name, record in read_graph(engine).records.items()}


def _open_catalog(engine: Engine, session: Session, claimed: Collection[TableName] = ()) -> Catalog:
    catalog = session.load_catalog()
    follow_rename(session, catalog)
    adopt_registered_models(session, catalog, engine.refused_keys, claimed)
    return catalog
