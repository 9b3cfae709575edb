"""One round's work on the dynamic tables of an Iceberg catalog."""

from __future__ import annotations

import copy
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from dynamic_tables.catalog.catalog import Catalog, Edits
from dynamic_tables.catalog.records import Record
from dynamic_tables.definition import Definition
from dynamic_tables.engines.session import INTERNAL_SCHEMA, Session
from dynamic_tables.engines.trino import maintenance, types
from dynamic_tables.engines.trino.catalog_store import TrinoCatalogStore
from dynamic_tables.engines.trino.dialect import TrinoDialect
from dynamic_tables.engines.trino.feed import SnapshotFeed
from dynamic_tables.engines.trino.inspector import TrinoInspector
from dynamic_tables.engines.trino.publication import Publication, states_of
from dynamic_tables.engines.trino.ranges import Ranges
from dynamic_tables.engines.trino.table_store import TrinoTableStore, layout_of, properties
from dynamic_tables.engines.trino.tables import Stored
from dynamic_tables.errors import DynamicTableError, EngineError
from dynamic_tables.names import TableName, literal, quote, split_name

if TYPE_CHECKING:
    from dynamic_tables.engines.trino.engine import TrinoEngine

_ABANDONED_SECONDS = 24 * 3600


class TrinoSession(Session):
    inspector: TrinoInspector
    publication: Publication
    """Of the table that is being refreshed."""

    def __init__(self, engine: TrinoEngine, database: str) -> None:
        super().__init__(database)
        self.client, self.tuning, self.lease = engine.client(), engine.tuning, engine.lock(database)
        self.client.trace = self.trace
        self.inspector = TrinoInspector(self.client, engine.known_functions)
        self.ranges = Ranges(self.client)
        self.dialect = TrinoDialect(self)
        self.catalog_store = TrinoCatalogStore(self)
        self.encodes = False
        """Whether the plan at hand has values that Iceberg cannot store as they are."""
        self.reads_large_tables = False
        self._token = f"{int(self.now)}_{uuid.uuid4().hex[:6]}"
        self._scratch: dict[str, str] = {}
        """The table behind each relation."""
        self._internal_tables: set[str] | None = None
        self._untidy: list[TableName] = []
        # Gathering statistics makes each write slower, and those of a few new rows are of no use.
        self.client.settings.properties = {
            f"{database}.collect_extended_statistics_on_write": "false"
        } | self.client.settings.properties

    def execute(self, sql: str) -> int:
        with self.client.using(None, self.ranges.settings_for(sql)):
            return self.client.run(sql).written

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.client.fetch(sql)

    def internal_name(self, name: str) -> TableName:
        return TableName(self.database, INTERNAL_SCHEMA, name)

    def internal(self, name: str) -> str:
        return self.stored(self.internal_name(name).sql).relation

    def stored(self, relation: str) -> Stored:
        """The table that a FROM item of ours reads."""
        states = (state for record in self._catalog.tables.values() for state in states_of(self, record))
        found = next((state for state in states if relation in (state.name.sql, state.relation)), None)
        return found or Stored(TableName(*split_name(relation)), {})

    def internal_tables(self) -> set[str]:
        if self._internal_tables is None:
            tables = f"{quote(self.database)}.information_schema.tables WHERE table_schema = '{INTERNAL_SCHEMA}'"
            self._internal_tables = {name for (name,) in self.fetch(f"SELECT table_name FROM {tables}")}
        return self._internal_tables

    def scratch(self, name: str, query: str) -> tuple[str, str]:
        # Whoever holds the lock drops all the scratch tables that it does not need, but not those of a reader.
        table = self.internal_name(f"{'scratch' if self.is_writing else 'check'}_{self._token}_{name}")
        stored = Stored(table, dict(self.inspector.describe(query)), True) if self.encodes else Stored(table, {})
        self._scratch[stored.relation] = table.name
        return stored.relation, stored.filled_by(query)

    def is_scratch(self, relation: str) -> bool:
        return relation in self._scratch

    def begin(self) -> float:
        self.is_writing = True
        return time.time()

    def begin_reading(self) -> None:
        """Each statement sees the latest commits."""

    def commit(self) -> None:
        """Everything has been committed. What remains is to clean up, which a later round does if this one cannot."""
        with suppress(EngineError):
            self.lease.check()
            self._internal_tables = None
            for name in sorted(self.internal_tables() - self._feed.tables_in_use()):
                if name.startswith(("scratch_", "files_", "lock_")) or _is_abandoned(name):
                    self._drop(name)
            for table in self._untidy:
                maintenance.compact(self, table)
            self.catalog_store.tidy()

    def close(self) -> None:
        if not self.is_writing and self._scratch:
            with suppress(DynamicTableError):
                for name in self.internal_tables().intersection(self._scratch.values()):
                    self._drop(name)

    def roll_back(self) -> bool:
        """The next attempt at the table begins by recovering it."""
        return False

    @contextmanager
    def publishing(self, record: Record) -> Iterator[None]:
        progress = record.progress
        self.publication = publication = Publication(self, record)
        with self.trace.phase("check"):
            publication.recover()
        if self.table_store(record).needs_layout:
            progress.pending = progress.pending or "its partitions or its sort order changed"
        recovered = copy.deepcopy(progress)
        self.encodes = bool(record.plan and types.needs_encoding(record.plan))
        self.reads_large_tables = progress.rows >= self.tuning.large_rows
        try:
            yield
        except BaseException:
            vars(progress).update(vars(recovered), mode=progress.mode, pending=recovered.pending or progress.pending)
            raise
        finally:
            self.encodes = self.reads_large_tables = False
        with self.trace.phase("commit", "Note the snapshots that the refresh made."):
            self._feed.settle(record)
        progress.storage.writes_since_maintenance += publication.has_written
        if progress.storage.writes_since_maintenance >= self.tuning.writes_between_upkeep:
            progress.storage.writes_since_maintenance = 0
            self._untidy += [record.name, *(state.name for state in states_of(self, record))]
        if publication.has_overwritten:  # A rebuild leaves no intent, and is too dear to repeat.
            with self.trace.phase("commit"):
                self.catalog_store.save(Edits(entries=[record], progress=[record]))

    @contextmanager
    def using(self, definition: Definition) -> Iterator[None]:
        zone = {"time_zone_id": definition.settings["time_zone"]} if "time_zone" in definition.settings else {}
        with self.client.using(definition.settings.get("schema"), zone | (definition.config.refresh_settings or {})):
            yield

    def load_catalog(self) -> Catalog:
        self._catalog = Catalog(self.catalog_store, self.database)
        return self._catalog

    def feed(self, catalog: Catalog) -> SnapshotFeed:
        self._feed = SnapshotFeed(self, catalog)
        return self._feed

    def table_store(self, record: Record) -> TrinoTableStore:
        return TrinoTableStore(self, record)

    def is_untouched(self, name: TableName) -> bool:
        """Recovery has compared its snapshot already."""
        return True

    def overwrite(self, record: Record, query: str, keep_definition: bool) -> int:
        name, config = record.name, record.definition.config
        found = self.inspector.find(name.key)
        comment, column_comments = self._comments(name) if found and found.view_sql is None else ("", {})
        if not found:
            self.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(name.database)}.{quote(name.schema)}")
        elif found.view_sql is not None:
            self.publication.check_model()  # The view may be what the model has just become.
            self.drop_table(name)
        layout = properties(config, dict(self.inspector.describe(query))) if any(layout_of(config)) else ""
        rows = self.publication.overwrite(f"CREATE OR REPLACE TABLE {name.sql}{comment}{layout} AS\n{query}")
        record.progress.storage.layout = layout_of(config)
        self.inspector.forget(name)
        for column, _ in self.inspector.columns(name) or () if column_comments else ():
            if column in column_comments:
                self.execute(f"COMMENT ON COLUMN {name.sql}.{quote(column)} IS {literal(column_comments[column])}")
        return rows

    def drop_table(self, name: TableName) -> None:
        if found := self.inspector.find(name.key):
            self.execute(f"DROP {'TABLE' if found.view_sql is None else 'VIEW'} {name.sql}")
            self.inspector.forget(name)

    def drop_internal(self, prefix: str) -> None:
        self.lease.check()
        self._internal_tables = None
        for name in [name for name in self.internal_tables() if name.startswith(prefix)]:
            self._drop(name)
        for record in self._catalog.tables.values():
            if f"state_{record.id}_" == prefix:
                record.progress.storage.state_tables = {}

    def _comments(self, name: TableName) -> tuple[str, dict[str, str]]:
        """Replacing a table would lose what dbt's persist_docs wrote."""
        parts = zip(("catalog_name", "schema_name", "table_name"), name.key, strict=True)
        where = " AND ".join(f"{column} = {literal(part)}" for column, part in parts)
        found = self.fetch(f"SELECT comment FROM system.metadata.table_comments WHERE {where} AND comment IS NOT NULL")
        columns = {row[0]: row[3] for row in self.fetch(f"SHOW COLUMNS FROM {name.sql}") if row[3]}
        return f" COMMENT {literal(found[0][0])}" if found else "", columns

    def _drop(self, name: str) -> None:
        self.execute(f"DROP TABLE IF EXISTS {self.internal_name(name).sql}")
        self.internal_tables().discard(name)


def _is_abandoned(name: str) -> bool:
    """By a reader that was killed."""
    kind, _, rest = name.partition("_")
    started = rest.partition("_")[0]
    return kind == "check" and started.isdigit() and time.time() - int(started) > _ABANDONED_SECONDS
