"""Changes to the catalog that refresh nothing."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from dynamic_tables.catalog.records import Record
from dynamic_tables.config import SourceConfig
from dynamic_tables.definition import Origin
from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.formatting import counted
from dynamic_tables.names import TableName
from dynamic_tables.plan.operators import Source
from dynamic_tables.refresh.access import Transaction, read_graph, reading, reading_table, writing
from dynamic_tables.refresh.definitions import refuse_if_read, unregister
from dynamic_tables.refresh.past import irreproducible_rows


def configure_source(engine: Engine, table: TableName, config: SourceConfig) -> None:
    # Each database whose dynamic tables may read the source keeps its config.
    homes = [engine.default_database, *engine.databases(), *[table.database] * config.is_mirrored]
    for database in dict.fromkeys(homes):
        with reading(engine, database) as (_, catalog):
            is_first = not catalog.sources
            if not config.is_mirrored and catalog.tracking(Source(table)).config == config:
                continue
        if config.format == "postgres" and is_first:
            # The publication is named after the catalog. If the first load is killed, the next must find it.
            with writing(engine, database):
                pass
        with writing(engine, database, [table]) as transaction:
            transaction.feed.configure(Source(table), config)


def suspend(engine: Engine, names: Iterable[TableName]) -> None:
    for _, record in _editing(engine, names):
        record.progress.suspended = True


def suspend_failing(engine: Engine, name: TableName, failures: int) -> bool:
    """False if the table has been mended since it failed that often, or a side round may be mending it."""
    with writing(engine, name.database) as transaction:
        record = transaction.catalog.tables.get(name)
        if not record or record.progress.failures < failures or name in transaction.catalog.claimed:
            return False
        record.progress.suspended = True
    return True


def resume(engine: Engine, names: Iterable[TableName]) -> None:
    for _, record in _editing(engine, names):
        record.progress.suspended, record.progress.failures = False, 0


def set_origin(engine: Engine, name: TableName, origin: Origin) -> None:
    for _, record in _editing(engine, [name]):
        record.entry = replace(record.entry, definition=replace(record.definition, origin=origin))


def drop(engine: Engine, names: Sequence[TableName]) -> None:
    graph = read_graph(engine)
    for name in names:
        refuse_if_read(name, (record for record in graph.records.values() if record.name not in names))
    lost = {
        name: count_irreproducible(engine, name) for name in names if graph.records[name].definition.config.freezes_rows
    }
    for transaction, record in _editing(engine, reversed(graph.in_order(names))):
        if count := lost.get(record.name):
            transaction.warnings.append(
                f"{record.name}: removed {counted(count, 'frozen row')} that cannot be computed again."
            )
        _unregister(transaction, record, drop=True)


def release(engine: Engine, name: TableName) -> None:
    for transaction, record in _editing(engine, [name]):
        _unregister(transaction, record, drop=False)


def count_irreproducible(engine: Engine, name: TableName) -> int:
    """The frozen rows that exist only in this table."""
    with reading_table(engine, name) as (session, _, record):
        return irreproducible_rows(session, record)


def has_rows_of_its_own(engine: Engine, name: TableName) -> bool:
    """Whether an ordinary table of that name exists, and is not empty."""
    with reading(engine, name.database) as (session, catalog):
        found = session.inspector.find(name.key)
        is_table = found is not None and found.view_sql is None and name not in catalog.tables
        return is_table and bool(session.fetch(f"SELECT 1 FROM {name.sql} LIMIT 1"))


def prune_cold_files(engine: Engine, names: Iterable[TableName], keep: Collection[str], delete: bool) -> list[Path]:
    """The files that the tables no longer list, but for those in `keep`. The lock keeps a refresh from listing one."""
    # A copy may know the files under the location that they had before a move.
    unlisted, needed = [], {Path(path).parts[-2:] for path in keep}
    for name in names:
        with _unclaimed(engine, name), reading(engine, name.database) as (session, catalog):
            paths = [
                path
                for path in session.table_store(catalog.get(name)).unlisted_files()
                if path.parts[-2:] not in needed
            ]
            for path in paths if delete else ():
                try:
                    path.unlink()
                except OSError as error:
                    raise DynamicTableError(
                        f"{name}: cannot delete {path} ({error.strerror}). Check its folder."
                    ) from None
            unlisted += paths
    return unlisted


def record_failure(engine: Engine, name: TableName, message: str) -> bool:
    """False if the table is gone."""
    with writing(engine, name.database, [name]) as transaction:
        if record := transaction.catalog.tables.get(name):
            transaction.catalog.log_failure(record, message)
    return record is not None


def store_times(engine: Engine, times: Mapping[TableName, float]) -> None:
    """Stores the data times that an idle runner confirmed, so that the next refresh logs the true lag."""
    for database in {name.database for name in times}:
        with writing(engine, database) as transaction:
            for name, record in transaction.catalog.tables.items():
                if record.data_time and name in times and name not in transaction.catalog.claimed:
                    record.data_time = max(record.data_time, times[name])


def _unregister(transaction: Transaction, record: Record, drop: bool) -> None:
    if folders := sorted({str(Path(file.path).parent) for file in record.progress.storage.cold_files or ()}):
        transaction.warnings.append(
            f"{record.name}: its cold files stay in {', '.join(folders)}. Delete them once no copy needs them."
        )
    unregister(transaction.session, transaction.catalog, record, drop)


@contextmanager
def _unclaimed(engine: Engine, name: TableName) -> Iterator[None]:
    with engine.lock(name.database) as claims:
        claims.wait_for([name])
        yield


def _editing(engine: Engine, names: Iterable[TableName]) -> Iterator[tuple[Transaction, Record]]:
    for database, group in itertools.groupby(names, key=lambda table: table.database):
        with writing(engine, database, tables := list(group)) as transaction:
            yield from ((transaction, transaction.catalog.get(table)) for table in tables)
