"""The lake sources of one database, in one round."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from dynamic_tables.capture.feed import Change
from dynamic_tables.capture.lake.access import refuse_secrets
from dynamic_tables.capture.lake.mirror import Mirror
from dynamic_tables.catalog.catalog import Catalog, inputs_of
from dynamic_tables.catalog.records import Record, Tracking
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, fold, split_name
from dynamic_tables.plan.operators import Source

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession


class Lakes:
    def __init__(self, session: DuckDBSession, catalog: Catalog, report: Callable[[Tracking, Change], None]) -> None:
        self._session, self._catalog, self._report = session, catalog, report
        self._synced: set[TableName] = set()
        self.distrusted: set[TableName] = set()

    def configure(self, table: TableName, tracking: Tracking) -> None:
        """A table that stops being a lake source keeps its rows."""
        config = tracking.config
        if "format" not in config:
            self._session.drop_internal(f"lake_{tracking.id}_")
            return
        refuse_secrets(str(table), config["format"], config["location"])
        if table in self._catalog.tables:
            raise ConfigError(f"{table} is a dynamic table, and cannot also be a lake source. Choose another name.")
        if table.key[0] == fold(self._session.database):
            Mirror(self._session, table, tracking).create_state()
            self.sync(table)

    def sync_inputs(self, consumer: Record) -> None:
        """A query that has no plan yet may need a new column of any lake table that it names."""
        tables = set(inputs_of(consumer))
        for tracking in list(self._catalog.sources.values()):
            if "format" in tracking.config:
                table = TableName(self._session.database, *split_name(tracking.label))
                is_named = not consumer.plan and re.search(
                    rf"\b{re.escape(table.name)}\b", consumer.definition.sql, re.I
                )
                if (table in tables or is_named) and table.identifier(self._session.database) == tracking.id:
                    self.sync(table)

    def sync(self, table: TableName) -> None:
        if table in self._synced:
            return
        if table.key[0] != fold(self._session.database):
            raise ConfigError(
                f"the lake source {table} is in another database. Declare it in {self._session.database}."
            )
        tracking = self._catalog.tracking(Source(table))
        change = Mirror(self._session, table, tracking).sync(reload=table in self.distrusted)
        self._synced.add(table)
        self._report(tracking, change)
