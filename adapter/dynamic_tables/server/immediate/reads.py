"""A session's reads of immediate tables.

A refresh helps only if it commits before the reader's snapshot. So a transaction that starts with a query first waits
for every immediate table, while a single statement, or a transaction that starts with a write, waits only for those
that the statement reads. If such a transaction turns to another later, that query runs on a newer snapshot.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from concurrent.futures import wait
from typing import Any

from dynamic_tables.names import TableName
from dynamic_tables.server.backend import Backend
from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.immediate.reach import read_by
from dynamic_tables.server.immediate.tables import Errors, ImmediateTables, first_error
from dynamic_tables.server.rows import Result
from dynamic_tables.server.statement import Statement
from dynamic_tables.server.supervisor import Supervisor
from dynamic_tables.server.transaction import Transaction

_TICK_SECONDS = 0.05


class ImmediateReads:
    def __init__(
        self, tables: ImmediateTables, backend: Backend, transaction: Transaction, supervisor: Supervisor
    ) -> None:
        self._tables, self._backend, self._transaction, self._supervisor = tables, backend, transaction, supervisor
        self._reads_after_writing = False

    def run(self, statement: Statement, sql: str, values: Sequence[Any]) -> Result:
        if not self._transaction.has_snapshot:
            self._before_snapshot(statement, sql)
            self._transaction.has_snapshot = True
        elif read := self._read_by(statement, sql, self._transaction.outdated):
            return self._run_on_newer_snapshot(statement, sql, values, read)
        return self._backend.run(statement, sql, values)

    def _before_snapshot(self, statement: Statement, sql: str) -> None:
        transaction, behind = self._transaction, self._tables.behind()
        wanted = read = self._read_by(statement, sql, behind)
        if transaction.may_go_on and (self._reads_after_writing or not statement.may_write):
            wanted = behind
        errors = self._catch_up(wanted) if wanted else {}
        _refuse(read, errors)
        transaction.outdated = (behind - wanted) | errors.keys()
        if transaction.is_open and self._tables.names:
            transaction.take_snapshot({name.database for name in self._tables.names})

    def _run_on_newer_snapshot(
        self, statement: Statement, sql: str, values: Sequence[Any], read: set[TableName]
    ) -> Result:
        self._reads_after_writing = True
        _refuse(read, self._catch_up(read))
        if result := self._backend.run_aside(statement, sql, values):
            return result
        raise SqlError(
            "40001",
            f"{min(map(str, read))} has target_lag immediate, and was behind when this transaction began. "
            "Run the transaction again",
        )

    def _read_by(self, statement: Statement, sql: str, among: Collection[TableName]) -> set[TableName]:
        return read_by(self._backend, statement, sql, self._tables, among)

    def _catch_up(self, names: set[TableName]) -> Errors:
        """A client that stops waiting leaves the refresh to finish."""
        refresh = self._tables.catch_up(names)
        while wait([refresh], _TICK_SECONDS).not_done:
            self._supervisor.check()
        return refresh.result()


def _refuse(read: set[TableName], errors: Errors) -> None:
    if error := first_error(read, errors):
        raise SqlError("55000", error)
