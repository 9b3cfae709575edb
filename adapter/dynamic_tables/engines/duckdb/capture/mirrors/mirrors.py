"""The mirrored sources of one database, in one round."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.duckdb.capture.mirrors.lake import LakeSource
from dynamic_tables.engines.duckdb.capture.mirrors.plugin import PluginSource
from dynamic_tables.engines.duckdb.capture.mirrors.source import MirroredSource, state_prefix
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
        """A query that has no plan yet may need a new column of any lake table that it names."""
        tables = set(consumer.inputs)
        for tracking in list(self._catalog.sources.values()):
            if _is_loaded(tracking):
                table = TableName(self._session.database, *split_name(tracking.label))
                is_named = not consumer.plan and re.search(
                    rf"\b{re.escape(table.name)}\b", consumer.definition.sql, re.I
                )
                if (table in tables or is_named) and table.identifier(self._session.database) == tracking.id:
                    self.sync(table)

    def compare(self, table: TableName, columns: list[str]) -> str | None:
        tracking = self._catalog.sources.get(table.identifier(self._session.database))
        if not tracking or not _is_loaded(tracking):
            return None
        return self._source(table, tracking).compare(columns)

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
