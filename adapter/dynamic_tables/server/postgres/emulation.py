"""What cannot be rewritten from a statement's text alone, because it depends on the session or on a table."""

from __future__ import annotations

from collections.abc import Mapping

from dynamic_tables.server.backend import Backend
from dynamic_tables.server.lexer import mask
from dynamic_tables.server.postgres import catalog, literals
from dynamic_tables.server.postgres.draft import Draft
from dynamic_tables.server.settings import Settings
from dynamic_tables.server.statement import Statement
from dynamic_tables.server.transaction import Transaction


class Emulation:
    def __init__(self, backend: Backend, settings: Settings, transaction: Transaction, pid: int) -> None:
        self._backend, self._settings, self._transaction, self._pid = backend, settings, transaction, pid
        self._published: Mapping[str, str] = {}

    def prepare(self, statement: Statement, sql: str) -> str:
        """The text to run, just before it does."""
        if catalog.DATABASE in statement.masked:
            self._publish_parameters()
        if statement.verb == "insert" and literals.MAY_NEED_TYPES.search(sql):
            draft = Draft(sql, mask(sql))
            literals.inserted_literals(draft, self._column_types)
            return draft.render()
        return sql

    def _column_types(self, table: str, listed: str) -> list[str]:
        return [str(kind) for _, kind in self._backend.insertable_columns(table, listed)]

    def _publish_parameters(self) -> None:
        read_only = "on" if self._transaction.is_read_only else "off"
        parameters = {**self._settings.values.current, "transaction_read_only": read_only}
        if parameters != self._published:
            self._backend.ask(catalog.session_variables(self._pid, parameters))
            self._published = parameters
