"""One connection of the file's owner: a cursor, and the Python API on that cursor's settings."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import duckdb

from dynamic_tables.engines.duckdb.client_cursor import ClientCursor
from dynamic_tables.engines.duckdb.served.candidates import Parameters
from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.logs import warnings_to
from dynamic_tables.names import quote
from dynamic_tables.remote.messages import Call, Cancel, Frame, Logged, Raised, Returned, Rows, Started
from dynamic_tables.server.immediate.owner_reads import OwnerReads
from dynamic_tables.server.served import Served

_log = logging.getLogger("dynamic_tables")
_POLL_SECONDS = 0.1
_STOPPED = "The server stopped, and what had not been committed was rolled back. Run this again."


class OwnerSession:
    def __init__(self, connection: Connection, served: Served, tables_of: Callable[[Engine], Any]) -> None:
        self._connection, self._database = connection, served.database
        self._is_ending = False
        self._client = served.database.client(is_owner=True)
        self._engine = served.database.engine.on(self._client.raw)
        self._receivers = {
            "cursor": _Cursor(self._client, OwnerReads(served.immediate, self._client)),
            "tables": tables_of(self._engine),
        }

    def serve(self, stopping: threading.Event) -> None:
        """Calls run on one other thread, so that this one hears when the client cancels or goes away."""
        with ThreadPoolExecutor(1, "dynamic-tables-owner") as worker:
            running: Future[None] | None = None
            try:
                while not stopping.is_set():
                    if not self._connection.poll(_POLL_SECONDS):
                        continue
                    if isinstance(message := self._connection.recv(), Cancel):
                        self._cancel(running)
                    else:
                        running = worker.submit(self._answer, message)
            finally:
                self._is_ending = True
                self._cancel(running)
                worker.submit(self._client.close)

    def _cancel(self, running: Future[None] | None) -> None:
        # An interrupt that falls between two statements is lost.
        while running and not running.done():
            self._engine.cancel()
            self._client.raw.interrupt()
            wait([running], _POLL_SECONDS)

    def _answer(self, call: Call) -> None:
        keywords = call.keywords
        if keywords.get("on_start"):
            keywords = keywords | {"on_start": lambda table: self._send(Started(table))}
        try:
            with warnings_to(lambda record: self._send(Logged(record.levelno, record.getMessage()))):
                value = getattr(self._receivers[call.receiver], call.method)(*call.arguments, **keywords)
            self._send(Returned(value))
        except (DynamicTableError, duckdb.Error) as error:
            self._send(Raised(DynamicTableError(_STOPPED) if self._is_ending else error))
        except Exception as error:
            _log.debug("A call failed.", exc_info=True)
            self._send(Raised(DynamicTableError(f"The server failed: {type(error).__name__}: {error}")))
        finally:
            if call.receiver == "tables":
                self._database.write_detector.note_write()

    def _send(self, message: object) -> None:
        with suppress(OSError):
            self._connection.send(message)


class _Cursor:
    def __init__(self, client: ClientCursor, reads: OwnerReads) -> None:
        self._client, self._reads = client, reads

    def execute(self, sql: str, parameters: Parameters) -> Rows:
        self._reads.before(sql)
        return self._client.run_script(sql, parameters, _rows_of)

    def frame(self, query: str) -> Frame:
        self._reads.before(query)
        return Frame.of(self._client.raw, query)

    def register(self, name: str, frame: Frame) -> None:
        query = frame.register(self._client.raw, f"{name} rows")
        self._client.raw.execute(f"CREATE OR REPLACE TEMP VIEW {quote(name)} AS {query}")

    def unregister(self, name: str) -> None:
        self._client.raw.execute(f"DROP VIEW IF EXISTS temp.main.{quote(name)}").unregister(f"{name} rows")


def _rows_of(result: duckdb.DuckDBPyConnection | None) -> Rows:
    if not result or not result.description:
        return Rows(None, [], -1)
    return Rows([(name, str(type_)) for name, type_, *_ in result.description], result.fetchall(), result.rowcount)
