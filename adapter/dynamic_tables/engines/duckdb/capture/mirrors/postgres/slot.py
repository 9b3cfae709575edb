"""Our replication slot and the publication of the same name. A position is a place in the server's WAL."""

from __future__ import annotations

import select
import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import psycopg2.errors

from dynamic_tables.engines.duckdb.capture.mirrors.postgres.connection import CONNECT_SECONDS, Connection
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.remote_table import RemoteTable, describe
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import literal, quote

_OLDEST_VERSION = 130000
_BEGIN, _COMMIT = b"BC"
_NEVER = 10**9
_RELEASE_SECONDS = 5.0
_SEGMENT_BYTES = 16 * 2**20
_STATUS_SECONDS = 2
_FACTS = """
SELECT current_setting('server_version_num')::integer, current_setting('wal_level'),
    has_database_privilege(current_database(), 'CREATE'), quote_ident(current_database()), quote_ident(current_user)
"""
_PUBLISHED = """
SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot,
    ARRAY(SELECT prrelid::bigint FROM pg_publication_rel WHERE prpubid = p.oid)
FROM pg_publication p WHERE pubname = %s
"""
_SLOT = "FROM pg_replication_slots WHERE slot_name = %(slot)s"


@dataclass(frozen=True)
class Snapshot:
    connection: Connection
    """In a transaction that sees exactly the commits before `position`."""
    position: int

    @property
    def last_commit(self) -> str:
        """It is not known, so this stands for one that no stream has."""
        return f"{self.position - 1:016x}"


class Slot:
    def __init__(self, location: str, name: str, resources: ExitStack) -> None:
        self.location, self.name, self._resources = location, name, resources
        self._successor: tuple[Connection, str] | None = None
        """A temporary slot that takes the place of a lost one. It is gone unless we commit."""
        self._is_provisional = False
        self.last_commit = ""
        """Of the last transaction that was streamed: its position, time and id."""

    @cached_property
    def connection(self) -> Connection:
        return self._resources.enter_context(closing(Connection(self.location)))

    def describe(self, names: Sequence[tuple[str, ...]], snapshot: Snapshot | None = None) -> list[RemoteTable | None]:
        return describe(snapshot.connection if snapshot else self.connection, self.name, names)

    def acknowledged(self) -> int | None:
        """The earliest position that can still be read. None if the slot is missing, or has lost its WAL."""
        found = self._ask(f"SELECT confirmed_flush_lsn::text {_SLOT} AND wal_status <> 'lost'")
        return _position(found[0][0]) if found and found[0][0] else None

    def current_position(self) -> int:
        """One after every commit so far. Only flushed WAL is sent, and an empty message gets it flushed."""
        query = "SELECT pg_current_wal_insert_lsn()::text, pg_current_wal_flush_lsn()::text"
        inserted, flushed = map(_position, self.connection.run(query)[0])
        if inserted == flushed:
            return flushed
        return _position(self.connection.value("SELECT pg_logical_emit_message(true, 'dynamic_tables', '')::text"))

    def check_server(self) -> None:
        version, wal_level, may_create, database, user = self.connection.run(_FACTS)[0]
        server = f"PostgreSQL at {self.location}"
        if version < _OLDEST_VERSION:
            raise ConfigError(f"{server} is too old to be a source. Upgrade it to version 13 or later.")
        if wal_level != "logical":
            raise ConfigError(
                f"{server} has wal_level = {wal_level}. Run ALTER SYSTEM SET wal_level = logical, and restart it."
            )
        if self.connection.value("SELECT pg_is_in_recovery()"):
            raise ConfigError(f"{server} is a standby, where nothing can be published. Use the primary.")
        if not may_create and not self.connection.run(_PUBLISHED, [self.name]):
            raise ConfigError(
                f"{user} may not create a publication in {server}. Run GRANT CREATE ON DATABASE {database} TO {user}."
            )

    def publish(self, oids: Collection[int]) -> None:
        """Those tables and no others. Through the root, a partition's TRUNCATE would not be sent."""
        self.unpublish_others(oids)
        run, name = self.connection.run, quote(self.name)
        options = "(publish = 'insert, update, delete, truncate', publish_via_partition_root = false)"
        found = run(_PUBLISHED, [self.name])
        if not found and oids:
            run(f"CREATE PUBLICATION {name} WITH {options}")
            self._is_provisional = True
            self._resources.callback(self._withdraw)
        is_as_made, published = found[0] if found else (True, [])
        if not is_as_made:
            run(f"ALTER PUBLICATION {name} SET {options}")
        self._alter_publication("ADD", {*oids} - {*published})

    def unpublish_others(self, oids: Collection[int]) -> None:
        for _, published in self.connection.run(_PUBLISHED, [self.name]):
            self._alter_publication("DROP", {*published} - {*oids})

    @contextmanager
    def snapshot(self, succeeds: bool = False) -> Iterator[Snapshot]:
        """Only a new slot ties a snapshot to a position. With `succeeds`, it becomes ours at `acknowledge`."""
        with ExitStack() as stack:
            owner = closing(self._for_replication())
            holder, name = (self._resources if succeeds else stack).enter_context(owner), self._temporary_name()
            create = f"CREATE_REPLICATION_SLOT {name} TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT"
            ((_, position, exported, _),) = holder.run(create)
            if succeeds:
                self._require_free_slot()
                self._successor = holder, name
            reader = stack.enter_context(closing(Connection(self.location)))
            reader.run(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT {literal(exported)}")
            yield Snapshot(reader, _position(position))

    def hold(self, name: tuple[str, ...], remote: RemoteTable, snapshot: Snapshot) -> bool:
        """Keeps DDL off the table. False if some came first: to the snapshot, a rewritten table is empty."""
        snapshot.connection.run("SAVEPOINT hold")
        try:
            snapshot.connection.run(f"LOCK TABLE {remote.sql} IN ACCESS SHARE MODE")
        except psycopg2.errors.UndefinedTable:
            snapshot.connection.run("ROLLBACK TO hold")
            return False
        (now,) = self.describe([name])
        return now is not None and now.signature == remote.signature

    def messages(self, start: int, end: int) -> Iterator[bytes]:
        """Of the transactions that committed between those positions. Reading them acknowledges nothing."""
        if start < end:
            self._await_release()
            with closing(self._for_replication()) as connection:
                yield from self.stream(connection, self.name, start, end)

    def stream(self, connection: Connection, slot: str, start: int, end: int) -> Iterator[bytes]:
        cursor, options = connection.cursor, {"proto_version": "1", "publication_names": self.name}
        cursor.start_replication(slot, start_lsn=start, options=options, status_interval=_NEVER)
        read, past_end = cursor.read_message, bytes([_BEGIN]) + end.to_bytes(8)
        while True:
            if message := read():
                payload = message.payload
                if (kind := payload[0]) == _BEGIN:
                    if payload >= past_end:  # It starts with the position of its commit.
                        return
                    self.last_commit = payload[1:].hex()
                elif kind != _COMMIT:
                    yield payload
            elif cursor.wal_end >= end:
                return
            elif not select.select([cursor], [], [], CONNECT_SECONDS)[0]:
                # A server is also silent while it reads past other tables' WAL. But then it takes a connection.
                Connection(self.location).close()

    def has_history(self, last_commit: str, acknowledged: int, position: int) -> bool:
        """Whether the unacknowledged WAL before the position is what we read. A restored server has other WAL."""
        committed_at, self.last_commit = int(last_commit[:16] or "0", 16), ""
        for _ in self.messages(max(committed_at, acknowledged), position):
            pass
        return self.last_commit == (last_commit if committed_at >= acknowledged else "")

    def fork(self) -> tuple[Connection, str, int]:
        """A temporary copy, which is read without holding up a refresh: its owner, name and earliest position."""
        owner = self._resources.enter_context(closing(self._for_replication()))
        name = self._temporary_name()
        position = owner.value(
            "SELECT lsn::text FROM pg_copy_logical_replication_slot(%s, %s, true)", [self.name, name]
        )
        return owner, name, _position(position)

    def acknowledge(self, position: int) -> None:
        """After our commit. The server may then drop the WAL before that position."""
        self._is_provisional = False
        if self._successor:
            holder, name = self._successor
            self._drop_slot()
            holder.run("SELECT pg_copy_logical_replication_slot(%s, %s, false)", [name, self.name])
            holder.run("SELECT pg_drop_replication_slot(%s)", [name])
        self._await_release()
        advance = f"SELECT pg_replication_slot_advance(slot_name, %(position)s) {_SLOT}"
        self._ask(f"{advance} AND confirmed_flush_lsn < %(position)s", position=_lsn(position))
        # The first call lets go of WAL only up to the first point at which decoding could restart.
        self._ask(f"{advance} AND confirmed_flush_lsn - restart_lsn > {_SEGMENT_BYTES}", position=_lsn(position))

    def drop(self) -> None:
        self._drop_slot()
        self.connection.run(f"DROP PUBLICATION IF EXISTS {quote(self.name)}")
        self._is_provisional = False

    def held_bytes(self) -> int | None:
        with closing(Connection(self.location, seconds=_STATUS_SECONDS)) as connection:
            found = connection.run(f"SELECT (pg_current_wal_lsn() - restart_lsn)::bigint {_SLOT}", {"slot": self.name})
        return found[0][0] if found else None

    def _for_replication(self) -> Connection:
        try:
            return Connection(self.location, for_replication=True)
        except psycopg2.OperationalError as error:
            if "WAL sender" not in str(error) and "walsender" not in str(error):
                raise
        user = quote(self.connection.value("SELECT session_user"))
        raise ConfigError(f"{user} may not replicate from {self.location}. Run ALTER ROLE {user} REPLICATION.")

    def _alter_publication(self, verb: str, oids: Collection[int]) -> None:
        """A table that has just been dropped or renamed is left to the next look at it."""
        for oid in sorted(oids):
            for (table,) in self.connection.run("SELECT oid::regclass::text FROM pg_class WHERE oid = %s", [oid]):
                with suppress(psycopg2.errors.UndefinedTable):
                    self.connection.run(f"ALTER PUBLICATION {quote(self.name)} {verb} TABLE ONLY {table}")

    def _withdraw(self) -> None:
        """A round that does not commit leaves no new publication behind."""
        if self._is_provisional:
            with suppress(psycopg2.Error):
                self.connection.run(f"DROP PUBLICATION IF EXISTS {quote(self.name)}")

    def _drop_slot(self) -> None:
        self._await_release()
        self._ask(f"SELECT pg_drop_replication_slot(slot_name) {_SLOT}")

    def _await_release(self) -> None:
        """The server takes a moment to see that the slot's last reader has gone."""
        deadline, pause = time.monotonic() + _RELEASE_SECONDS, 0.001
        while self._ask(f"SELECT 1 {_SLOT} AND active") and time.monotonic() < deadline:
            time.sleep(pause := min(pause * 2, 0.1))

    def _require_free_slot(self) -> None:
        others = "SELECT count(*) FROM pg_replication_slots WHERE slot_name <> %(slot)s"
        if self._ask(f"SELECT 1 WHERE ({others}) >= current_setting('max_replication_slots')::integer"):
            raise ConfigError(
                f"PostgreSQL at {self.location} has one free replication slot, and a snapshot needs two. "
                "Raise max_replication_slots, or drop a slot that is not used."
            )

    def _temporary_name(self) -> str:
        return f"{self.name}_{uuid.uuid4().hex[:8]}"

    def _ask(self, sql: str, **parameters: str) -> list[tuple[Any, ...]]:
        return self.connection.run(sql, {"slot": self.name} | parameters)


def _position(lsn: str) -> int:
    high, low = lsn.split("/")
    return int(high, 16) << 32 | int(low, 16)


def _lsn(position: int) -> str:
    return f"{position >> 32:X}/{position & 0xFFFFFFFF:X}"
