"""Connections to the source, and what its errors mean for the user."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg2
from psycopg2 import errorcodes
from psycopg2.extensions import parse_dsn
from psycopg2.extras import LogicalReplicationConnection

from dynamic_tables.errors import OCCUPIED, UNREACHABLE, DynamicTableError

CONNECT_SECONDS = 10
_DEFAULTS = {
    "fallback_application_name": "dbt-dynamic-tables",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}
SETTINGS = {
    # These decide a value's text, which must be the same in every snapshot and every change.
    "DateStyle": "ISO, YMD",
    "TimeZone": "UTC",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "search_path": "pg_catalog",
    # A policy then fails the snapshot, where it would have filtered it.
    "row_security": "off",
    "default_transaction_read_only": "off",
    "synchronous_commit": "local",
    "jit": "off",
    "lock_timeout": "30s",
    # A snapshot takes as long as it takes. Keepalives tell the server if we are gone.
    "statement_timeout": "0",
    "transaction_timeout": "0",
    "idle_in_transaction_session_timeout": "0",
    "idle_session_timeout": "0",
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "10",
    "tcp_keepalives_count": "6",
    # Asked for a reply, psycopg2 would acknowledge a position that we have not committed.
    "wal_sender_timeout": "0",
}
_SET = """
SELECT set_config(name, value, false) FROM unnest(%s, %s) AS wanted(name, value)
WHERE current_setting(name, true) IS NOT NULL
"""
UNDECODABLE = (psycopg2.DataError, psycopg2.InternalError)
"""From a stream: the server cannot turn some change into text."""
_ADVICE = {
    errorcodes.LOCK_NOT_AVAILABLE: "A snapshot waits for transactions that have written, and for DDL. "
    "End those that stay open, and refresh again.",
    errorcodes.CONFIGURATION_LIMIT_EXCEEDED: "Raise max_replication_slots, or drop a slot that is not used.",
    errorcodes.OBJECT_IN_USE: "Another process reads our replication slot. Stop it, and refresh again.",
}
_timed_out: dict[str, float] = {}
"""When each server last failed to answer. A round starts again for each table that fails, and waits only once."""


class Connection:
    """In autocommit. One for replication also takes SQL."""

    def __init__(self, location: str, for_replication: bool = False, seconds: int = CONNECT_SECONDS) -> None:
        if time.monotonic() < _timed_out.get(location, -seconds) + seconds:
            raise psycopg2.OperationalError("timeout expired")
        options = {"connect_timeout": seconds, **_DEFAULTS, **parse_dsn(location), "client_encoding": "UTF8"}
        factory = LogicalReplicationConnection if for_replication else None
        try:
            self._connection = psycopg2.connect(connection_factory=factory, **options)
        except psycopg2.OperationalError as error:
            if "timeout expired" in str(error) and seconds == CONNECT_SECONDS:
                _timed_out[location] = time.monotonic()
            raise
        if not for_replication:
            self._connection.autocommit = True
        self.cursor = self._connection.cursor()
        self.run(_SET, [list(SETTINGS), list(SETTINGS.values())])

    def run(self, sql: str, parameters: Any = None) -> list[tuple[Any, ...]]:
        self.cursor.execute(sql, parameters)
        return self.cursor.fetchall() if self.cursor.description else []

    def value(self, sql: str, parameters: Any = None) -> Any:
        return self.run(sql, parameters)[0][0]

    def close(self) -> None:
        self._connection.close()


@contextmanager
def errors_explained(subject: str, location: str) -> Iterator[None]:
    """Neither libpq nor the server repeats a password, and `location` has none."""
    try:
        yield
    except psycopg2.Error as error:
        cause = cause_of(error)
        verdict, advice = _explain(error, cause)
        raise DynamicTableError(f"{subject} at {location} {verdict} ({cause}). {advice}") from None


def cause_of(error: psycopg2.Error) -> str:
    return " ".join((error.diag.message_primary or str(error)).split())[:500].rstrip(".")


def _explain(error: psycopg2.Error, cause: str) -> tuple[str, str]:
    """A refused connection has no SQLSTATE, only its text."""
    if "password" in cause:
        return "refused the login", "Give the password in PGPASSWORD, or in ~/.pgpass."
    if "max_wal_senders" in cause:
        return OCCUPIED, "Raise max_wal_senders."
    if error.pgcode in _ADVICE:
        return OCCUPIED, _ADVICE[error.pgcode]
    is_refused = any(text in cause for text in ("does not exist", "pg_hba.conf", "permission denied", "invalid dsn"))
    is_shutdown = (error.pgcode or "").startswith(("08", "57P"))
    if not is_refused and (is_shutdown or not error.pgcode):
        return UNREACHABLE, "Nothing is lost: the next refresh goes on from where the last one ended."
    return "could not be read", "Check its location, and the user's privileges."
