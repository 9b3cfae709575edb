"""All that belongs to one client who has logged in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from dynamic_tables.engines.duckdb.client_cursor import ClientCursor
from dynamic_tables.server import messages
from dynamic_tables.server.backend import Backend
from dynamic_tables.server.errors import Notice
from dynamic_tables.server.immediate.reads import ImmediateReads
from dynamic_tables.server.limits import Limits
from dynamic_tables.server.logins import Login
from dynamic_tables.server.portals import Named, Portals, Prepared
from dynamic_tables.server.postgres import compound
from dynamic_tables.server.postgres.emulation import Emulation
from dynamic_tables.server.query_rewrite.rewriting import Rewriting
from dynamic_tables.server.rows import Result
from dynamic_tables.server.served import Served
from dynamic_tables.server.settings import Settings
from dynamic_tables.server.spool import Quota
from dynamic_tables.server.statement import Statement
from dynamic_tables.server.supervisor import Supervisor
from dynamic_tables.server.transaction import Transaction
from dynamic_tables.server.wire import Wire


class Session:
    def __init__(
        self,
        cursor: ClientCursor,
        login: Login,
        settings: Mapping[str, str],
        wire: Wire,
        supervisor: Supervisor,
        limits: Limits,
        pid: int,
        served: Served | None,
    ) -> None:
        self.login, self.wire, self.supervisor, self.limits, self.served = login, wire, supervisor, limits, served
        self.is_alone = True
        """Whether the current statement is the last before the end of an implicit transaction."""
        self.quota, most = Quota(limits.spool_bytes), limits.open_objects
        self.prepared = Named[Prepared]("prepared statement", "26000", "42P05", most)
        self.portals = Portals(most, self.quota)
        with ExitStack() as stack:
            stack.callback(cursor.close)
            stack.callback(self.portals.close_all)
            self.backend = Backend(cursor, login, supervisor, self.quota)
            self.settings = Settings(self.backend, login, settings, most)
            self.close = stack.pop_all().close
        self.transaction = Transaction(self.backend, self.settings, self.portals, login.read_only, most)
        self._emulation = Emulation(self.backend, self.settings, self.transaction, pid)
        self._reads = ImmediateReads(served.immediate, self.backend, self.transaction, supervisor) if served else None
        self._rewriting = served and Rewriting(
            served.rewriter, self.backend, self.settings, self.transaction, self._run
        )

    def run(self, statement: Statement, sql: str, values: Sequence[Any] = ()) -> Result:
        """In DuckDB, within the current transaction."""
        return (self._rewriting.run if self._rewriting else self._run)(statement, sql, values)

    def _run(self, statement: Statement, sql: str, values: Sequence[Any]) -> Result:
        steps = compound.steps(sql) if statement.verb in compound.VERBS else [sql]
        self.transaction.enter(statement, self.is_alone and len(steps) == 1)
        for step in steps:
            result = (self._reads or self.backend).run(statement, self._emulation.prepare(statement, step), values)
        if not result.rows and result.tag(0) in ("CREATE SCHEMA", "DROP SCHEMA"):
            self.settings.schemas_changed()
        return result

    def warn(self, sqlstate: str, message: str) -> None:
        if self.settings["client_min_messages"] != "error":
            self.wire.send(messages.report(Notice(sqlstate, message)))
