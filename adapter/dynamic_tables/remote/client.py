"""The other side: stand-ins for a cursor and for the Python API, whose calls run in the server."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection
from pathlib import Path
from typing import Any, Self

import duckdb

from dynamic_tables.engines.duckdb.served.candidates import Parameters
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName
from dynamic_tables.remote.messages import Call, Cancel, Endpoint, Frame, Logged, Raised, Returned, Rows

_log = logging.getLogger("dynamic_tables")


def connect_to_server(database: Path) -> ServerConnection | None:
    """None if no server holds the file. One that was killed leaves its files behind."""
    try:
        endpoint = Endpoint.read(database)
        return ServerConnection(Client(endpoint.address, authkey=endpoint.key.encode()), database.name)
    except PermissionError:
        raise DynamicTableError(
            f"A server holds {database.name}, and only its own account may work through it. Run this as that account."
        ) from None
    except (OSError, EOFError, AuthenticationError):
        return None


class ServerConnection:
    def __init__(self, connection: Connection, label: str) -> None:
        self._connection, self._label = connection, label
        self._sending = threading.Lock()

    def call(self, call: Call, on_start: Callable[[TableName], None] | None = None) -> Any:
        try:
            with self._sending:
                self._connection.send(call)
            while not isinstance(reply := self._connection.recv(), Returned | Raised):
                if isinstance(reply, Logged):
                    _log.log(reply.level, reply.message)
                elif on_start:
                    on_start(reply.table)
        except (OSError, EOFError):
            raise DynamicTableError(
                f"The server of {self._label} stopped. What had not been committed was rolled back. Run this again."
            ) from None
        except KeyboardInterrupt:
            self.close()  # Its answer would be taken for that of the next call.
            raise
        if isinstance(reply, Raised):
            raise reply.error
        return reply.value

    def cancel(self) -> None:
        with self._sending, suppress(OSError):
            self._connection.send(Cancel())

    def close(self) -> None:
        self._connection.close()


class RemoteTables:
    """Has the methods of DynamicTables."""

    def __init__(self, server: ServerConnection) -> None:
        self._server = server
        self.cancel = server.cancel

    def run(self, request: object, on_start: Callable[[TableName], None] | None = None) -> Any:
        return self._server.call(Call("tables", "run", (request,), {"on_start": bool(on_start) or None}), on_start)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def _call(self, method: str, /, *arguments: Any, **keywords: Any) -> Any:
        return self._server.call(Call("tables", method, arguments, keywords))


class RemoteCursor:
    """As much of a DuckDB cursor as dbt and its plugins use."""

    def __init__(self, server: ServerConnection) -> None:
        self.server = server
        self.interrupt, self.close = server.cancel, server.close
        self._result = Rows(None, [], -1)

    def execute(self, sql: str, parameters: Parameters | None = None) -> Self:
        self._result = self._call("execute", sql, parameters or ())
        return self

    @property
    def description(self) -> list[tuple[Any, ...]] | None:
        return self._result.description and [(*column, *[None] * 5) for column in self._result.description]

    @property
    def rowcount(self) -> int:
        return self._result.rowcount

    def fetchmany(self, size: int = 1) -> list[tuple[Any, ...]]:
        rows, self._result.rows[:size] = self._result.rows[:size], []
        return rows

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self.fetchmany(len(self._result.rows))

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(iter(self.fetchmany()), None)

    def commit(self) -> None:
        self._end_any_transaction("COMMIT")

    def rollback(self) -> None:
        self._end_any_transaction("ROLLBACK")

    def frame(self, query: str) -> Frame:
        return self._call("frame", query)

    def register(self, name: str, data: object) -> None:
        """Takes a Frame, or whatever DuckDB can read as a table."""
        if not isinstance(data, Frame):
            with duckdb.connect() as scratch:
                data = Frame.of(scratch.register("data", data), "FROM data")
        self._call("register", name, data)

    def unregister(self, name: str) -> None:
        self._call("unregister", name)

    def _end_any_transaction(self, statement: str) -> None:
        try:
            self.execute(statement)
        except duckdb.TransactionException as error:
            if "no transaction is active" not in str(error):
                raise

    def _call(self, method: str, *arguments: Any) -> Any:
        return self.server.call(Call("cursor", method, arguments))
