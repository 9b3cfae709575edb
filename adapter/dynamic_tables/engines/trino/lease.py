"""The lock on a catalog's dynamic tables: a table that only one client can create.

Its one column names the holder, who keeps changing that column's comment. A waiter that sees no change for a whole
lease takes the lock away. No clocks are compared.

Iceberg refuses a MERGE that another write has overtaken, but of two statements that replace a table the later one
wins. So the comment also announces such a statement: dbt waits for it, and whoever takes the lock away stops it.
"""

from __future__ import annotations

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dynamic_tables.engines.claims import Claims
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.engines.trino.client import Client, Rejected, Unreachable
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName, literal, quote

_log = logging.getLogger("dynamic_tables")
_ATTEMPTS = 3


class Lease:
    """Re-entrant, and also a lock between the threads of this process."""

    def __init__(self, connect: Callable[[], Client], catalog: str, seconds: float, patience: float) -> None:
        self._connect = connect
        self._table = TableName(catalog, INTERNAL_SCHEMA, "lock")
        self._seconds, self._patience = seconds, patience
        self._threads = threading.RLock()
        self._depth = 0
        self._holder = ""
        self._renewed_at = 0.0
        self._released = threading.Event()
        self._renewing = threading.Lock()
        self._announcement = ""

    def __enter__(self) -> Claims:
        self._threads.acquire()
        try:
            if not self._depth:
                self._acquire(self._connect())
        except BaseException:
            self._threads.release()
            raise
        self._depth += 1
        return Claims()

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        try:
            if not self._depth:
                self._released.set()
                with suppress(DynamicTableError):  # It then expires.
                    self.check()
                    self._connect().run(f"DROP TABLE {self._table.sql}")
        finally:
            self._threads.release()

    def check(self) -> None:
        """Before a write: raises unless the lock is still ours."""
        if time.time() - self._renewed_at > self._seconds / 2:
            with suppress(Rejected):
                self._confirm()

    @contextmanager
    def replacing(self, table: TableName) -> Iterator[Callable[[str], None]]:
        """Gives the function that announces a query, by its id. macros/package/wait.sql reads the announcement."""

        def announce(query_id: str) -> None:
            self._announcement = f" {query_id} {table.key[1]}.{table.key[2]}"
            self._confirm()

        try:
            yield announce
        finally:
            self._announcement = ""

    def _confirm(self) -> None:
        try:
            self._renew(self._holder)
        except Rejected:
            if (self._state(self._connect()) or ("",))[0] == self._holder:
                raise
            raise Unreachable(
                f"Another process took over the dynamic tables of {self._table.database} while this one "
                "did not answer. It completes the refresh."
            ) from None

    def _acquire(self, client: Client) -> None:
        holder, started = f"held_by_{uuid.uuid4().hex[:12]}", time.monotonic()
        seen, seen_at, refusals = None, started, 0
        while True:
            try:
                self._renewed_at = time.time()
                client.run(f"CREATE TABLE {self._table.sql} ({holder} INTEGER)")
                break
            except Rejected:
                state = self._state(client)
                refusals = 0 if state else refusals + 1
                if refusals == _ATTEMPTS:
                    raise
                if not state:
                    with suppress(Rejected):
                        client.run(f"CREATE SCHEMA IF NOT EXISTS {quote(self._table.database)}.{INTERNAL_SCHEMA}")
            if state and not seen:
                _log.info(f"Waiting for another process that refreshes the dynamic tables of {self._table.database}.")
            if state != seen:
                seen, seen_at = state, time.monotonic()
            elif state and time.monotonic() - seen_at > self._seconds:
                for query_id in (state[1] or "").split()[1:2]:
                    client.stop(query_id)
                with suppress(Rejected):  # Of several waiters, only the first finds this name free.
                    client.run(f'ALTER TABLE {self._table.sql} RENAME TO {self._table.sql[:-1]}_{state[0]}"')
                    continue
            if time.monotonic() - started > self._patience:
                raise Unreachable(
                    f"Another process has been refreshing the dynamic tables of {self._table.database} for over "
                    f"{self._patience:.0f} seconds. Try again when it has finished."
                )
            time.sleep(min(2.0, self._seconds / 10))
        self._holder, self._released = holder, threading.Event()
        threading.Thread(target=self._keep, args=(holder, self._released), daemon=True).start()

    def _state(self, client: Client) -> tuple[str, str] | None:
        with suppress(Rejected):
            for holder, _, _, beat in client.fetch(f"SHOW COLUMNS FROM {self._table.sql}"):
                return holder, beat
        return None

    def _renew(self, holder: str) -> None:
        with self._renewing:  # Or a slow heartbeat could overwrite an announcement.
            moment = time.time()
            comment = literal(f"{moment}{self._announcement}")
            self._connect().run(f"COMMENT ON COLUMN {self._table.sql}.{holder} IS {comment}")
            self._renewed_at = moment

    def _keep(self, holder: str, released: threading.Event) -> None:
        while not released.wait(self._seconds / 4):
            with suppress(DynamicTableError):
                self._renew(holder)
