"""Runs statements on Trino, and turns its errors into ours."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from requests import RequestException
from trino import exceptions
from trino.dbapi import Connection, Cursor

from dynamic_tables.errors import EngineError, Interrupted
from dynamic_tables.names import literal
from dynamic_tables.tracing import NO_TRACE

_MISSING = {"TABLE_NOT_FOUND", "SCHEMA_NOT_FOUND", "CATALOG_NOT_FOUND"}
_CANCELLED = {"USER_CANCELED", "ADMINISTRATIVELY_KILLED"}
_SERVER_AWAY = {"SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN", "NO_NODES_AVAILABLE", "QUERY_QUEUE_FULL"}


class Rejected(EngineError):
    """Trino ran a statement, and it failed."""

    def __init__(self, error: exceptions.TrinoQueryError) -> None:
        # The position would point into generated SQL, which the user did not write.
        super().__init__(" ".join(re.sub(r"^line \d+:\d+: ", "", error.message).split())[:1000])
        self.name = error.error_name
        self.is_about_statement = isinstance(error, exceptions.TrinoUserError)


class Missing(Rejected):
    """A table, or its schema or catalog, does not exist."""


class Unreachable(Interrupted):
    """It says nothing about a table, so it ends the round and causes no rebuild."""


@dataclass(frozen=True)
class Result:
    query_id: str
    rows: list[tuple[Any, ...]]
    columns: list[tuple[str, str]]

    @property
    def written(self) -> int:
        return self.rows[0][0] if self.rows and isinstance(self.rows[0][0], int) else 0

    @property
    def row_count(self) -> int | None:
        """Of the rows that it wrote or returned. None for a statement that does neither."""
        if self.columns == [("rows", "bigint")]:
            return self.written
        return len(self.rows) if self.columns else None


class Client:
    """Has the address and credentials of a connection, and settings of its own."""

    def __init__(self, connection: Connection, running: set[Cursor]) -> None:
        self._running = running
        self.trace = NO_TRACE
        # The client library has no call that copies a connection, and each cursor writes to these two.
        self._connection = copy.copy(connection)
        self._connection._client_session = self.settings = copy.deepcopy(connection._client_session)
        self._connection._http_session = copy.copy(connection._http_session)
        self._connection._http_session.headers = connection._http_session.headers.copy()

    def run(self, sql: str, before_start: Callable[[str], None] | None = None) -> Result:
        """`before_start` gets the query's id. Trino gives that out at once, and starts when asked for results."""
        return self.trace.run(sql, lambda: self._run(sql, before_start), lambda result: result.row_count)

    def _run(self, sql: str, before_start: Callable[[str], None] | None) -> Result:
        waiting = [before_start] if before_start else []

        def on_progress(stats: dict[str, Any]) -> None:
            if waiting:
                waiting.pop()(stats["queryId"])

        self._connection._http_session.headers.pop("X-Trino-Session", None)
        cursor = self._connection.cursor(stats_callback=on_progress)
        self._running.add(cursor)
        try:
            rows = [tuple(row) for row in cursor.execute(sql).fetchall()]
        except (exceptions.Error, exceptions.HttpError, RequestException) as error:
            raise self._translated(error) from error
        except KeyboardInterrupt:
            cancel(cursor)
            raise
        finally:
            was_cancelled = cursor not in self._running
            self._running.discard(cursor)
        if was_cancelled:  # The client library then ends the rows early, and raises nothing.
            raise Interrupted("The refresh was interrupted.")
        return Result(cursor.query_id or "", rows, [(column[0], column[1]) for column in cursor.description or ()])

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.run(sql).rows

    def stop(self, query_id: str) -> None:
        """A statement goes on after its client has died. Trino refuses this if it has ended, or is not ours to stop."""
        with suppress(Rejected):
            self.run(f"CALL system.runtime.kill_query({literal(query_id)}, 'Its runner has gone.')")

    @contextmanager
    def using(self, schema: str | None, properties: Mapping[str, object]) -> Iterator[None]:
        earlier = self.settings.schema, self.settings.properties
        spelled = {
            key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in properties.items()
        }
        self.settings.schema, self.settings.properties = schema or earlier[0], earlier[1] | spelled
        try:
            yield
        finally:
            self.settings.schema, self.settings.properties = earlier

    def _translated(self, error: Exception) -> Exception:
        if not isinstance(error, exceptions.TrinoQueryError) or error.error_name in _SERVER_AWAY:
            address = f"{self._connection.host}:{self._connection.port}"
            cause = " ".join(str(error).split())[:300]
            return Unreachable(f"Cannot use Trino at {address}: {cause}. Check the profile with `dbt debug`.")
        if error.error_name in _CANCELLED:
            return Interrupted("The refresh was interrupted.")
        return Missing(error) if error.error_name in _MISSING else Rejected(error)


def cancel(cursor: Cursor) -> None:
    with suppress(exceptions.Error, exceptions.HttpError, RequestException):
        cursor.cancel()
