"""Changes to the catalog that refresh nothing."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from dynamic_tables.catalog.records import Record
from dynamic_tables.config import SourceConfig
from dynamic_tables.engines.engine import Engine
from dynamic_tables.names import TableName
from dynamic_tables.plan.operators import Source
from dynamic_tables.refresh.access import Transaction, read_graph, reading, writing
from dynamic_tables.refresh.definitions import refuse_if_read, unregister


def configure_source(engine: Engine, table: TableName, config: SourceConfig) -> None:
    # Each database whose dynamic tables may read the source keeps its config.
    homes = [engine.qualify(("any",)).database, *engine.databases(), *[table.database] * config.is_mirrored]
    for database in dict.fromkeys(homes):
        with reading(engine, database) as (_, catalog):
            if not config.is_mirrored and catalog.tracking(Source(table)).config == config:
                continue
        with writing(engine, database) as transaction:
            transaction.feed.configure(Source(table), config)


def suspend(engine: Engine, names: Iterable[TableName]) -> None:
    for _, record in _editing(engine, names):
        record.progress.suspended = True


def resume(engine: Engine, names: Iterable[TableName]) -> None:
    for _, record in _editing(engine, names):
        record.progress.suspended, record.progress.failures = False, 0


def drop(engine: Engine, names: Sequence[TableName]) -> None:
    graph = read_graph(engine)
    for name in names:
        refuse_if_read(name, (record for record in graph.records.values() if record.name not in names))
    for transaction, record in _editing(engine, reversed(graph.in_order(names))):
        unregister(transaction.session, transaction.catalog, record, drop=True)


def release(engine: Engine, name: TableName) -> None:
    for transaction, record in _editing(engine, [name]):
        unregister(transaction.session, transaction.catalog, record, drop=False)


def record_failure(engine: Engine, name: TableName, message: str) -> bool:
    """False if the table is gone."""
    with writing(engine, name.database) as transaction:
        if record := transaction.catalog.tables.get(name):
            transaction.catalog.log_failure(record, message)
    return record is not None


def store_times(engine: Engine, times: Mapping[TableName, float]) -> None:
    """Stores the data times that an idle runner confirmed, so that the next refresh logs the true lag."""
    for database in {name.database for name in times}:
        with writing(engine, database) as transaction:
            for name, record in transaction.catalog.tables.items():
                if record.data_time and name in times:
                    record.data_time = max(record.data_time, times[name])


def _editing(engine: Engine, names: Iterable[TableName]) -> Iterator[tuple[Transaction, Record]]:
    for database, tables in itertools.groupby(names, key=lambda table: table.database):
        with writing(engine, database) as transaction:
            yield from ((transaction, transaction.catalog.get(table)) for table in tables)
