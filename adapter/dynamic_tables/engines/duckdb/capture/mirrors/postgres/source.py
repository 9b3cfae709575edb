"""The mirror of a PostgreSQL table. It moves with the others of its server, so `Subscription` does the work."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

from dynamic_tables.catalog.tracking import Replication
from dynamic_tables.engines.duckdb.capture.mirrors.source import MirroredSource, state_prefix
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import digest, split_name

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.capture.mirrors.postgres.subscription import Subscription
    from dynamic_tables.engines.duckdb.session import DuckDBSession


class PostgresSource(MirroredSource):
    kind = "PostgreSQL"

    @cached_property
    def remote_name(self) -> tuple[str, ...]:
        given = self.tracking.config.remote_table
        return split_name(given) if given else (self.table.schema, self.table.name)

    @property
    def state(self) -> Replication:
        assert self.tracking.replication
        return self.tracking.replication

    def check_config(self) -> None:
        """`parse_source_config` has refused a password."""

    def create_state(self) -> None:
        """It is in the catalog. After a move to another server, the mirror is loaded again and compared."""
        state, location = self.tracking.replication, str(self.tracking.config.location)
        if not state:
            self.session.drop_internal(state_prefix(self.tracking))
        elif state.location != location:
            self._subscription(state.location).left(with_its_readers=False)
            self.tracking.replication = replace(state, location=location, slot="", signature=None, fault=None)

    def sync(self, reload: bool) -> None:
        self._subscription(str(self.tracking.config.location)).sync(self)

    def compare(self, columns: list[str] | None) -> str | None:
        return self._subscription(str(self.tracking.config.location)).compare(self, columns)

    def release(self) -> None:
        """Its last reader, or its config, has gone. It is unpublished after the commit."""
        if state := self.tracking.replication:
            self.tracking.replication = None
            self._subscription(state.location).left(with_its_readers=self.tracking.config.format == "postgres")

    def held_wal(self) -> dict[str, int | None]:
        """A copy of the database has none until its first refresh."""
        state = self.tracking.replication
        if not state or state.slot != slot_name(self.session, state.location):
            return {}
        return {state.slot: self._subscription(state.location).held_bytes if find_spec("psycopg2") else None}

    def _subscription(self, location: str) -> Subscription:
        try:
            from dynamic_tables.engines.duckdb.capture.mirrors.postgres.subscription import Subscription
        except ModuleNotFoundError as error:
            raise ConfigError(
                f"the PostgreSQL table {self.table} needs the package {error.name}. "
                "Run pip install 'dbt-dynamic-tables[postgres]'."
            ) from None
        if location not in self.mirrors.subscriptions:
            self.mirrors.subscriptions[location] = Subscription(self.mirrors, location)
        return self.mirrors.subscriptions[location]


def slot_name(session: DuckDBSession, location: str) -> str:
    """A copy of the database, or a new one at its path, has another, and so never reads or drops this one."""
    path = session.path and os.path.realpath(session.path)
    return f"dynamic_tables_{digest(f'{path} {session.inspector.catalog_token} {location}')}"
