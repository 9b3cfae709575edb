"""PostgreSQL's transactions, implicit and in blocks, on top of DuckDB's."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import duckdb

from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.names import TableName, quote
from dynamic_tables.server.backend import Backend
from dynamic_tables.server.errors import SqlError, unsupported
from dynamic_tables.server.portals import Portal, Portals
from dynamic_tables.server.settings import Settings, Values
from dynamic_tables.server.statement import Statement


class _Savepoint(NamedTuple):
    name: str
    writes: int
    settings: Values
    portals: frozenset[Portal]


class Transaction:
    def __init__(self, backend: Backend, settings: Settings, portals: Portals, is_reader: bool, most: int) -> None:
        self.in_block = self.has_failed = self.has_written = False
        self.is_open = False
        """In DuckDB. That is put off until a statement needs it, so that SET TRANSACTION can come first."""
        self.may_go_on = False
        """After the current statement."""
        self.has_snapshot = False
        """Whether a statement has run in it, so that it cannot move to a later one."""
        self.outdated: set[TableName] = set()
        """The immediate tables that are behind in that snapshot."""
        self._backend, self._settings, self._portals = backend, settings, portals
        self._is_reader, self._most_savepoints = is_reader, most
        self._read_only: bool | None = None
        self._writes = 0
        self._savepoints: list[_Savepoint] = []

    @property
    def status(self) -> bytes:
        return b"E" if self.has_failed else b"T" if self.in_block else b"I"

    @property
    def is_read_only(self) -> bool:
        default = self._settings["default_transaction_read_only"] == "on"
        return self._is_reader or (default if self._read_only is None else self._read_only)

    def set_read_only(self, read_only: bool) -> None:
        if not read_only and self.is_read_only and self.is_open and not self._is_reader:
            raise SqlError("25001", "transaction read-write mode must be set before any query")
        self._read_only = read_only

    def require_health(self, statement: Statement) -> None:
        if self.has_failed and not statement.may_follow_failure:
            raise SqlError("25P02", "current transaction is aborted, commands ignored until end of transaction block")

    def enter(self, statement: Statement, is_alone: bool) -> None:
        """Before DuckDB runs a statement. One that is alone in its transaction needs no BEGIN and no COMMIT."""
        read_only = self.is_read_only
        if statement.may_write and statement.verb not in ("set", "reset", "use"):
            if read_only and not self._is_reader and statement.verb not in ("call", "pragma", "copy", "explain"):
                raise SqlError("25006", f"cannot execute {statement.verb.upper()} in a read-only transaction")
            self._writes, self.has_written = self._writes + 1, True
        # A write must not be committed while sending its rows can still fail.
        sends_after_write = statement.may_write and (statement.is_query or statement.has_returning)
        self.may_go_on = self.in_block or not is_alone
        if not self.is_open and (self.may_go_on or read_only or sends_after_write):
            self._begin(read_only)

    def take_snapshot(self, databases: Iterable[str]) -> None:
        """Before its first statement runs. Binding that may have taken one, or DuckDB may put it off."""
        self.is_open = False
        self._backend.control("COMMIT")
        self._begin(self.is_read_only)
        for database in databases if self.may_go_on else ():
            with suppress(duckdb.CatalogException):
                self._backend.ask(f"FROM {quote(database)}.{INTERNAL_SCHEMA}.progress LIMIT 0")

    def commit(self) -> None:
        try:
            self._portals.before_commit()
            if self.is_open:
                self._backend.control("COMMIT")
        except Exception:
            self.rollback()
            raise
        self._portals.after_commit()
        self._end(is_committed=True)

    def rollback(self) -> None:
        self._undo()
        self._end(is_committed=False)

    def fail(self) -> None:
        if not self.in_block:
            self.rollback()
            return
        self.has_failed = True
        # With nothing to go back to, there is no reason to hold up checkpoints until the client's ROLLBACK.
        if not self._savepoints:
            self._undo()

    def save(self, name: str) -> None:
        self._require_block("SAVEPOINT")
        if len(self._savepoints) >= self._most_savepoints:
            raise SqlError("54000", f"a transaction can have {self._most_savepoints:,} savepoints. Release some")
        portals = frozenset(self._portals.items.values())
        self._savepoints.append(_Savepoint(name, self._writes, self._settings.values, portals))

    def release(self, name: str) -> None:
        self._require_block("RELEASE SAVEPOINT")
        del self._savepoints[self._place_of(name) :]

    def rollback_to(self, name: str) -> None:
        """DuckDB has no savepoints, so this works only when it has nothing to undo."""
        self._require_block("ROLLBACK TO SAVEPOINT")
        savepoint = self._savepoints[place := self._place_of(name)]
        if savepoint.writes != self._writes:
            raise unsupported("DuckDB cannot roll back to a savepoint after a write. Roll back the whole transaction")
        self._portals.close_all(lambda portal: portal not in savepoint.portals)
        try:
            self._backend.ask("SELECT 1")
        except duckdb.TransactionException:
            raise unsupported("DuckDB cannot go on after that error. Roll back the whole transaction") from None
        del self._savepoints[place + 1 :]
        self._settings.restore(savepoint.settings)
        self.has_failed = False

    def _begin(self, read_only: bool) -> None:
        self._backend.control("BEGIN READ ONLY" if read_only else "BEGIN")
        self.is_open, self._read_only = True, read_only

    def _undo(self) -> None:
        self._portals.before_rollback()
        if self.is_open:
            self.is_open = False
            # A COMMIT that fails has rolled back already.
            with suppress(duckdb.TransactionException):
                self._backend.control("ROLLBACK")

    def _end(self, is_committed: bool) -> None:
        self.in_block = self.has_failed = self.has_written = self.is_open = self.has_snapshot = False
        self._read_only, self._savepoints, self.outdated = None, [], set()
        self._settings.end_transaction(is_committed)

    def _require_block(self, command: str) -> None:
        if not self.in_block:
            raise SqlError("25P01", f"{command} can only be used in transaction blocks")

    def _place_of(self, name: str) -> int:
        for place in reversed(range(len(self._savepoints))):
            if self._savepoints[place].name == name:
                return place
        raise SqlError("3B001", f'savepoint "{name}" does not exist')
