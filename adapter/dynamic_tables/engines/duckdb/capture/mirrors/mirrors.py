"""The mirrored sources of one database, in one round."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.duckdb.capture.mirrors.lake import LakeSource
from dynamic_tables.engines.duckdb.capture.mirrors.plugin import PluginSource
from dynamic_tables.engines.duckdb.capture.mirrors.source import MirroredSource, state_prefix
from dynamic_tables.engines.duckdb.inspector import mentions
from dynamic_tables.engines.feed import Change
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, fold, split_name
from dynamic_tables.plan.operators import Source

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession


_KINDS: dict[str | None, type[MirroredSource]] = dict.fromkeys(("delta", "iceberg", "paimon"), LakeSource)


class Mirrors:
    def __init__(self, session: DuckDBSession, catalog: Catalog, report: Callable[[Tracking, Change], None]) -> None:
        self._session, self._catalog, self._report = session, catalog, report
        self._synced: set[TableName] = set()
        self.to_reload: set[TableName] = set()

    def configure(self, table: TableName, tracking: Tracking) -> None:
        """A table that stops being a lake source keeps its rows."""
        if not tracking.config.is_mirrored:
            self._session.drop_internal(state_prefix(tracking))
            return
        source = self._source(table, tracking)
        source.check_config()
        if table in self._catalog.tables:
            raise ConfigError(f"{table} is a dynamic table, and cannot also be a lake source. Choose another name.")
        if table.key[0] == fold(self._session.database):
            source.create_state()
            self.sync(table)

    def sync_inputs(self, consumer: Record) -> None:
        for table in self._read_by(consumer):
            self.sync(table)

    def stale_inputs(self, consumer: Record) -> list[str]:
        """What tells each of its copies from the original."""
        read = {source.table: list(names) for source, names in (consumer.plan.sources if consumer.plan else {}).items()}
        sources = (self._source(table, self._catalog.tracking(Source(table))) for table in self._read_by(consumer))
        return list(filter(None, (source.compare(read.get(source.table)) for source in sources)))

    def _read_by(self, consumer: Record) -> list[TableName]:
        """A query without a plan, or with a part that hides its tables, may read any whose name it mentions."""
        database, loaded = self._session.database, filter(_is_loaded, self._catalog.sources.values())
        named = ((TableName(database, *split_name(each.label)), each.id) for each in loaded)
        tables = [table for table, source_id in named if table.identifier(database) == source_id]
        plan = consumer.plan
        unclear = [source.sql for source in (plan.sources if plan else ()) if not source.table]
        unclear += [consumer.definition.sql] * (not plan or plan.untracked)
        text = self._session.inspector.with_views("\n".join(unclear)) if tables and unclear else ""
        return [table for table in tables if table in consumer.inputs or mentions(text, table.name)]

    def sync(self, table: TableName) -> None:
        if table in self._synced:
            return
        if table.key[0] != fold(self._session.database):
            raise ConfigError(
                f"the lake source {table} is in another database. Declare it in {self._session.database}."
            )
        tracking = self._catalog.tracking(Source(table))
        change = self._source(table, tracking).sync(reload=table in self.to_reload)
        self._synced.add(table)
        self._report(tracking, change)

    def _source(self, table: TableName, tracking: Tracking) -> MirroredSource:
        kind = PluginSource if tracking.config.loaded_by else _KINDS[tracking.config.format]
        return kind(self._session, table, tracking)


def _is_loaded(tracking: Tracking) -> bool:
    return tracking.config.is_mirrored or bool(tracking.config.loaded_by)
