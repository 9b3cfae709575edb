"""The mirrored sources of one database, in one round."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.duckdb.capture.mirrors.lake import LakeSource
from dynamic_tables.engines.duckdb.capture.mirrors.plugin import PluginSource
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.source import PostgresSource
from dynamic_tables.engines.duckdb.capture.mirrors.source import MirroredSource, state_prefix
from dynamic_tables.engines.duckdb.mentions import mentions
from dynamic_tables.engines.feed import Change
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, fold
from dynamic_tables.plan.operators import Source

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.capture.mirrors.postgres.subscription import Subscription
    from dynamic_tables.engines.duckdb.session import DuckDBSession


_KINDS: dict[str | None, type[MirroredSource]] = dict.fromkeys(("delta", "iceberg", "paimon"), LakeSource)
_KINDS["postgres"] = PostgresSource


class Mirrors:
    def __init__(self, session: DuckDBSession, catalog: Catalog, report: Callable[[Tracking, Change], None]) -> None:
        self.session, self.catalog, self.report = session, catalog, report
        self._synced: set[TableName] = set()
        self._asked: set[TableName] = set()
        self.to_reload: set[TableName] = set()
        self.subscriptions: dict[str, Subscription] = {}
        """By location."""

    def configure(self, table: TableName, tracking: Tracking) -> None:
        """A table that stops being mirrored keeps its rows."""
        vars(self).pop("_copies", None)
        if tracking.config.format != "postgres":
            PostgresSource(self, table, tracking).release()
        if not tracking.config.is_mirrored:
            self.session.drop_internal(state_prefix(tracking))
            return
        source = self._source(table, tracking)
        source.check_config()
        if table in self.catalog.tables:
            raise ConfigError(
                f"{table} is a dynamic table, and cannot also be a {source.kind} source. Choose another name."
            )
        if table.key[0] == fold(self.session.database):
            source.create_state()
            self.sync(table)

    def sync_inputs(self, consumer: Record) -> None:
        tables = self._read_by(consumer)
        self._asked.update(tables)
        for table in tables:
            self.sync(table)

    def is_needed(self, table: TableName) -> bool:
        """Whether a dynamic table of this round reads it, as far as is known."""
        return table in self._asked or (bool(self.session.expected) and table in self._expected_inputs)

    @cached_property
    def _expected_inputs(self) -> set[TableName]:
        records = self.catalog.tables
        in_round = self.catalog.lineage(records.keys() & self.session.expected)
        return {table for name in in_round for table in records[name].inputs}

    @cached_property
    def _copies(self) -> dict[TableName, Tracking]:
        return self.catalog.copies()

    def sources(self) -> list[MirroredSource]:
        """Those that are kept in this database."""
        return [self._source(table, tracking) for table, tracking in self.catalog.copies().items()]

    def release_unread(self) -> None:
        """Gives up the replication of each source whose last dynamic table has gone."""
        if not any(tracking.replication for tracking in self.catalog.sources.to_read()):
            return
        read, unread = self._read_by(*self.catalog.readers()), []
        for table, tracking in self.catalog.copies().items():
            if state := tracking.replication:
                if state.is_read and table not in read:
                    unread.append(PostgresSource(self, table, tracking))
                state.is_read = table in read
        for source in unread:
            source.release()

    def stale_inputs(self, consumer: Record) -> list[str]:
        """What tells each of its copies from the original."""
        read = {source.table: list(names) for source, names in (consumer.plan.sources if consumer.plan else {}).items()}
        sources = (self._source(table, self.catalog.tracking(Source(table))) for table in self._read_by(consumer))
        return list(filter(None, (source.compare(read.get(source.table)) for source in sources)))

    def _read_by(self, *consumers: Record) -> list[TableName]:
        """A query without a plan, or with a part that hides its tables, may read any whose name it mentions."""
        tables, inputs = self._copies, {table for each in consumers for table in each.inputs}
        unclear = [source.sql for each in consumers if each.plan for source in each.plan.sources if not source.table]
        unclear += [each.definition.sql for each in consumers if not each.plan or each.plan.untracked]
        may_hide = unclear and tables.keys() - inputs
        text = self.session.inspector.with_definitions("\n".join(unclear)) if may_hide else ""
        return [table for table in tables if table in inputs or mentions(text, table.name)]

    def sync(self, table: TableName) -> None:
        if table in self._synced:
            return
        tracking = self.catalog.tracking(Source(table))
        source = self._source(table, tracking)
        if table.key[0] != fold(self.session.database):
            raise ConfigError(
                f"the {source.kind} source {table} is in another database. Declare it in {self.session.database}."
            )
        change = source.sync(reload=table in self.to_reload)
        self._synced.add(table)
        self.report(tracking, change)

    def _source(self, table: TableName, tracking: Tracking) -> MirroredSource:
        kind = PluginSource if tracking.config.loaded_by else _KINDS[tracking.config.format]
        return kind(self, table, tracking)
