"""The statements that the server carries out itself, because they concern the session and not the data."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dynamic_tables.server import copy
from dynamic_tables.server.commands import cursors, prepared, procedures, settings, transactions
from dynamic_tables.server.commands.prepared import executed
from dynamic_tables.server.lexer import Tokens
from dynamic_tables.server.portals import Portal
from dynamic_tables.server.rows import Result, done
from dynamic_tables.server.session import Session
from dynamic_tables.server.statement import Statement, statement_of
from dynamic_tables.server.values.columns import Column

__all__ = ["columns_of", "executed", "planned_part", "run"]

# One that returns None leaves the statement to DuckDB.
_COMMANDS: dict[str, Callable[[Session, Tokens], Result | None]] = {
    "begin": transactions.begin,
    "start": transactions.begin,
    "commit": transactions.commit,
    "end": transactions.commit,
    "rollback": transactions.rollback,
    "abort": transactions.rollback,
    "savepoint": transactions.savepoint,
    "release": transactions.release,
    "set": settings.set_,
    "reset": settings.reset,
    "show": settings.show,
    "fetch": cursors.fetch,
    "move": cursors.move,
    "close": cursors.close,
    "prepare": prepared.prepare,
    "deallocate": prepared.deallocate,
    "discard": prepared.discard,
    "call": procedures.call,
    # A pool sends it to reset a connection. There is no LISTEN for it to undo.
    "unlisten": lambda session, tokens: done("UNLISTEN"),
}


def run(session: Session, portal: Portal) -> Result:
    statement, sql, values = portal.statement, portal.sql, portal.values
    result = None
    if statement.verb == "execute":
        statement = executed(session, statement_of(sql))
        sql = statement.text
    elif statement.verb == "declare":
        result = cursors.declare(session, statement_of(sql).tokens(), values)
    elif statement.verb == "copy":
        result = copy.run(session, statement_of(sql).tokens(), values)
    elif command := _COMMANDS.get(statement.verb):
        result = command(session, statement.tokens())
    return result or session.run(statement, sql, values)


def columns_of(session: Session, statement: Statement) -> Sequence[Column] | None:
    """If it is a command that returns rows."""
    if statement.verb == "fetch":
        return cursors.fetched_columns(session, statement.tokens())
    shown = settings.show(session, statement.tokens()) if statement.verb == "show" else None
    return shown.rows.columns if shown and shown.rows else None


def planned_part(statement: Statement) -> Statement:
    """That which has the parameters, and which DuckDB can plan."""
    if statement.verb == "declare":
        return cursors.read_declaration(statement.tokens()).query
    return statement.explained or statement
