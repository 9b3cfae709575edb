"""Answers the messages of a session: simple queries, and the steps of extended ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dynamic_tables.client_activity import ABORTED, IDLE, IN_TRANSACTION
from dynamic_tables.server import commands, messages, parameters
from dynamic_tables.server.describe import columns_of
from dynamic_tables.server.errors import Disconnected, Fatal, SqlError, translate, unsupported
from dynamic_tables.server.inference import infer
from dynamic_tables.server.messages import Body
from dynamic_tables.server.portals import Portal, Prepared
from dynamic_tables.server.rows import Result
from dynamic_tables.server.session import Session
from dynamic_tables.server.statement import Statement, parse, parse_one
from dynamic_tables.server.values.columns import Column, data_rows, row_description

_SYNC = messages.message(b"S")
_ANSWERED_WITH_READY = (b"Q", b"S", b"F")


class Protocol:
    def __init__(self, session: Session) -> None:
        self._session, self._send = session, session.wire.send
        self._transaction, self._supervisor = session.transaction, session.supervisor
        self._owes_description = False
        self._handlers: dict[bytes, Callable[[Body], None]] = {
            b"Q": self._query,
            b"P": self._parse,
            b"B": self._bind,
            b"D": self._describe,
            b"E": self._execute,
            b"C": self._close,
            b"S": lambda _: self._end_implicit_transaction(),
            b"H": lambda _: session.wire.flush(),
            b"F": _function_call,
            # The rest of a COPY that has failed.
            **dict.fromkeys([b"d", b"c", b"f"], lambda _: None),
        }

    def serve(self) -> None:
        wire, skips_to_sync = self._session.wire, False
        self._ready()
        while (message := wire.receive(self._session.limits.message_bytes, may_idle=True))[0] != b"X":
            kind, body = message
            if kind not in self._handlers:
                raise Fatal("08P01", f"invalid frontend message type {kind[0]}")
            if skips_to_sync and kind != b"S":
                continue
            skips_to_sync = not self._handle(kind, Body(body)) and kind not in _ANSWERED_WITH_READY
            if kind in _ANSWERED_WITH_READY:
                self._ready()
            elif skips_to_sync or not wire.has_input:
                wire.flush()
                self._rest()

    def _handle(self, kind: bytes, body: Body) -> bool:
        try:
            self._handlers[kind](body)
            return True
        except (Fatal, Disconnected):
            raise
        except Exception as cause:
            error = translate(cause)
        self._supervisor.count("cancelled" if error.sqlstate == "57014" else "error")
        self._owes_description = False
        self._transaction.fail()
        self._send(messages.report(error))
        return False

    def _ready(self) -> None:
        self._send(self._session.settings.changes() + messages.message(b"Z", self._transaction.status))
        self._session.wire.flush()
        self._rest()

    def _rest(self) -> None:
        transaction = self._transaction
        state = IN_TRANSACTION if transaction.in_block or transaction.is_open else IDLE
        timeout = self._session.settings.seconds("idle_in_transaction_session_timeout")
        self._supervisor.rest(ABORTED if transaction.has_failed else state, timeout)

    def _start(self, statement: Statement) -> None:
        self._supervisor.start(statement.text, self._session.settings.seconds("statement_timeout"))
        self._transaction.require_health(statement)
        if not statement.may_follow_failure:
            self._session.settings.find_schemas()

    def _end_implicit_transaction(self) -> None:
        if not self._transaction.in_block:
            self._transaction.commit()

    def _query(self, body: Body) -> None:
        session, statements = self._session, parse(messages.read_query(body))
        session.prepared.close("")
        session.is_alone = len(statements) == 1
        if not statements:
            self._end_implicit_transaction()
            self._send(messages.EMPTY_QUERY)
        for place, statement in enumerate(statements, 1):
            self._start(statement)
            session.portals.close("")
            portal = session.portals.items[""] = Portal(statement, statement.text)
            result = portal.result = commands.run(session, portal)
            portal.formats = result.formats
            if result.rows:
                self._send_description(result.rows.columns, portal.formats)
            count = self._send_rows(portal, None)
            # The last tag says that all is done, so it follows the commit.
            if place == len(statements):
                self._end_implicit_transaction()
            self._complete(result, count)

    def _parse(self, body: Body) -> None:
        name, text, oids = messages.read_parse(body)
        self._session.prepared.make_room(name)
        self._start(statement := parse_one(text))
        oids = [0 if oid == parameters.UNKNOWN else oid for oid in oids]
        oids += [0] * (max(statement.numbers, default=0) - len(oids))
        self._session.prepared.items[name] = Prepared(statement, oids)
        self._send(messages.PARSE_COMPLETE)

    def _bind(self, body: Body) -> None:
        session, bind = self._session, messages.read_bind(body)
        prepared = session.prepared[bind.statement]
        self._start(prepared.statement)
        if len(bind.values) != len(prepared.oids):
            raise SqlError("08P01", f"bind message supplies {len(bind.values)} parameters, not {len(prepared.oids)}")
        session.portals.make_room(bind.portal)
        if parameters.needs_types(prepared.oids, bind.formats, bind.values):
            self._infer(prepared)
        values = list(map(parameters.decoded, prepared.oids, bind.formats, bind.values))
        sql, values = parameters.bind(prepared.statement, prepared.oids, values)
        session.portals.items[bind.portal] = Portal(
            prepared.statement, sql, values, bind.result_formats, prepared.columns
        )
        self._send(messages.BIND_COMPLETE)

    def _infer(self, prepared: Prepared) -> None:
        if not all(prepared.oids):
            prepared.oids = infer(self._session.backend, commands.planned_part(prepared.statement), prepared.oids)

    def _describe(self, body: Body) -> None:
        is_portal, name = messages.read_target(body)
        if is_portal:
            return self._describe_portal(name)
        prepared = self._session.prepared[name]
        self._start(prepared.statement)
        self._infer(prepared)
        sql, values = parameters.bind(prepared.statement, prepared.oids, [None] * len(prepared.oids))
        prepared.columns = columns_of(self._session, prepared.statement, sql, values)
        self._send(messages.parameter_description(prepared.oids))
        self._send_description(prepared.columns, ())
        return None

    def _describe_portal(self, name: str) -> None:
        portal = self._session.portals[name]
        self._start(portal.statement)
        if portal.result:
            self._send_description(portal.rows.columns if portal.rows else (), portal.formats)
        elif self._session.wire.comes_next(messages.execute_prefix(name)):
            # Running it gives the columns for nothing.
            self._owes_description = True
        else:
            portal.columns = columns_of(self._session, portal.statement, portal.sql, portal.values)
            self._send_description(portal.columns, portal.formats)

    def _execute(self, body: Body) -> None:
        session, (name, limit) = self._session, messages.read_execute(body)
        portal = session.portals[name]
        self._start(portal.statement)
        owes_description, self._owes_description = self._owes_description, False
        if not portal.statement.text:
            return self._send(messages.NO_DATA * owes_description + messages.EMPTY_QUERY)
        if portal.result and not portal.rows:
            raise SqlError("55000", f'portal "{name}" cannot be run')
        if not portal.result:
            session.is_alone = session.wire.comes_next(_SYNC)
            portal.result = commands.run(session, portal)
            if portal.rows and limit and portal.statement.verb == "fetch":
                portal.rows.detach(session.quota)
            _require_columns_as_told(portal)
        if owes_description:
            self._send_description(portal.rows.columns if portal.rows else (), portal.formats)
        count = self._send_rows(portal, limit)
        if count == limit:
            return self._send(messages.PORTAL_SUSPENDED)
        return self._complete(portal.result, count)

    def _close(self, body: Body) -> None:
        is_portal, name = messages.read_target(body)
        (self._session.portals if is_portal else self._session.prepared).close(name)
        self._send(messages.CLOSE_COMPLETE)

    def _send_description(self, columns: Sequence[Column], formats: tuple[bool, ...]) -> None:
        self._send(
            row_description(columns, messages.each_format(formats, len(columns))) if columns else messages.NO_DATA
        )

    def _send_rows(self, portal: Portal, limit: int | None) -> int:
        count = 0
        if rows := portal.rows:
            formats = messages.each_format(portal.formats, len(rows.columns))
            for batch in rows.take(limit):
                self._supervisor.check()
                self._send(data_rows(batch, rows.columns, formats))
                self._supervisor.counters.count_rows(len(batch))
                count += len(batch)
        portal.position += count
        return count

    def _complete(self, result: Result, count: int) -> None:
        self._supervisor.count("ok")
        self._send(messages.command_complete(result.tag(count)))


def _require_columns_as_told(portal: Portal) -> None:
    """A client would read the bytes of a changed column as the type that it was told of."""
    told, actual = portal.columns, portal.rows.columns if portal.rows else ()
    if told is None:
        return
    if actual and not told:
        raise unsupported("DuckDB cannot describe this statement's rows ahead of time. Send it as a simple query")
    if len(told) != len(actual) or any(
        a.type is not b.type and not b.is_untyped for a, b in zip(told, actual, strict=True)
    ):
        # Drivers know this error by its routine, and prepare the statement again.
        raise SqlError("0A000", "cached plan must not change result type", routine="RevalidateCachedQuery")


def _function_call(_: Body) -> None:
    raise unsupported("the function call message is not supported")
