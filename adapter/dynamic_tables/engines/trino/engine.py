"""Dynamic tables on a Trino connection."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from trino.dbapi import Connection, Cursor
from trino.transaction import IsolationLevel

from dynamic_tables.engines.engine import Engine
from dynamic_tables.engines.registrations import PACKAGE_SCHEMA
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.engines.trino.client import Client, Rejected, cancel
from dynamic_tables.engines.trino.functions import ServerFunctions
from dynamic_tables.engines.trino.lease import Lease
from dynamic_tables.engines.trino.parser import has_balanced_brackets
from dynamic_tables.engines.trino.session import TrinoSession
from dynamic_tables.errors import ConfigError, EngineError
from dynamic_tables.names import TableName, quote

_DISCOVERY_SECONDS = 60


@dataclass(frozen=True)
class Tuning:
    large_rows: int = 100_000
    """From this size on, a table is worth the extra statements that avoid reading all of it."""
    lease_seconds: float = 60
    """How long a process may be silent before another takes its lock."""
    lock_wait_seconds: float = 3600
    writes_between_upkeep: int = 50
    small_file: str = "16MB"
    snapshot_retention: str = "1d"
    """How far back readers can travel in a dynamic table."""


class TrinoEngine(Engine):
    ignored_keys = frozenset({"indexes", "partition_time_format", "base_table_cdc_format", "computing_resource"})
    refused_keys = frozenset(
        {"immutable_where", "backfill_from", "partition_active_time", "cold_after", "cold_location", "state_ttl"}
    )

    def __init__(self, connection: Connection, tuning: Tuning | None = None) -> None:
        if not connection.catalog or connection.isolation_level != IsolationLevel.AUTOCOMMIT:
            raise ConfigError("Dynamic tables need a Trino connection in autocommit mode, with an Iceberg `catalog`.")
        self.connection = connection
        self.tuning = tuning or Tuning()
        self.known_functions = ServerFunctions()
        self._running: set[Cursor] = set()
        self._leases: dict[str, Lease] = {}
        self._databases: list[str] = []
        self._discovered_at = 0.0

    def client(self) -> Client:
        return Client(self.connection, self._running)

    @contextmanager
    def session(self, database: str) -> Iterator[TrinoSession]:
        with closing(TrinoSession(self, database)) as session:
            yield session

    def lock(self, database: str) -> Lease:
        # Cancelling a refresh must not cancel the statements that keep or release its lock.
        lease = Lease(
            lambda: Client(self.connection, set()), database, self.tuning.lease_seconds, self.tuning.lock_wait_seconds
        )
        return self._leases.setdefault(database, lease)

    def databases(self) -> list[str]:
        is_known = self._databases and self._leases.keys() <= set(self._databases)
        if not is_known or time.monotonic() - self._discovered_at > _DISCOVERY_SECONDS:
            self._databases, self._discovered_at = self._discover(), time.monotonic()
        return self._databases

    def qualify(self, parts: tuple[str, ...]) -> TableName:
        defaults = (self.connection.catalog, self.connection.schema)[: 3 - len(parts)]
        if not all(defaults):
            raise ConfigError(f"{'.'.join(parts)}: the connection has no schema. Write schema.table.")
        return TableName(*(str(part).lower() for part in (*defaults, *parts)))

    def settings(self, database: str) -> dict[str, Any]:
        return {"time_zone": self.client().fetch("SELECT current_timezone()")[0][0], "schema": self.connection.schema}

    def check_query(self, sql: str) -> None:
        if not has_balanced_brackets(sql):
            raise EngineError("a bracket or a quote of the query is not closed, or was never opened")

    def cancel(self) -> None:
        for cursor in list(self._running):
            self._running.discard(cursor)
            cancel(cursor)

    def close(self) -> None:
        self.connection.close()

    def _discover(self) -> list[str]:
        client, home = self.client(), str(self.connection.catalog).lower()

        def holds_ours(catalog: str) -> bool:
            return bool(
                {(INTERNAL_SCHEMA,), (PACKAGE_SCHEMA,)} & set(client.fetch(f"SHOW SCHEMAS FROM {quote(catalog)}"))
            )

        found = [home] * holds_ours(home)
        for (catalog,) in client.fetch(
            "SELECT catalog_name FROM system.metadata.catalogs WHERE connector_name = 'iceberg'"
        ):
            with suppress(Rejected):  # Somebody else's catalog may be down.
                found += [catalog] * (catalog != home and holds_ours(catalog))
        return sorted(found)
