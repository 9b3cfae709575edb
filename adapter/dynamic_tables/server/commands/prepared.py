"""PREPARE, EXECUTE, DEALLOCATE and DISCARD."""

from __future__ import annotations

from dynamic_tables.names import quote
from dynamic_tables.server.errors import SqlError, unsupported
from dynamic_tables.server.lexer import Tokens
from dynamic_tables.server.portals import Prepared
from dynamic_tables.server.rows import Result, done
from dynamic_tables.server.session import Session
from dynamic_tables.server.statement import DML, Statement, parse_one, statement_of


def prepare(session: Session, tokens: Tokens) -> Result:
    tokens.expect("prepare")
    if tokens.accept("transaction"):
        raise unsupported("two-phase commit is not supported")
    name = tokens.name()
    types = tokens.group() if tokens.peek() == "(" else []
    tokens.expect("as")
    query = statement_of(tokens.rest())
    statement = parse_one(
        query.substitute(lambda n: f"CAST(${n} AS {types[n - 1]})" if 0 < n <= len(types) else f"${n}")
    )
    if not (statement.is_query or statement.verb in DML):
        raise SqlError("42601", "only a query, INSERT, UPDATE, DELETE or MERGE can be prepared")
    session.prepared.make_room(name)
    session.prepared.items[name] = Prepared(statement, [0] * max([len(types), *statement.numbers]))
    return done("PREPARE")


def executed(session: Session, execute: Statement) -> Statement:
    """The prepared statement, with the arguments in the places of its parameters."""
    tokens = execute.tokens()
    tokens.expect("execute")
    prepared = session.prepared[name := tokens.name()]
    arguments = tokens.group() if tokens.peek() else []
    tokens.end()
    if len(arguments) != len(prepared.oids):
        raise SqlError(
            "42601", f'prepared statement "{name}" takes {len(prepared.oids)} parameters, not {len(arguments)}'
        )
    if not (prepared.statement.is_query or prepared.statement.verb in DML):
        raise unsupported("EXECUTE takes only a query, INSERT, UPDATE, DELETE or MERGE")
    return parse_one(prepared.statement.substitute(lambda number: f"({arguments[number - 1]})"))


def deallocate(session: Session, tokens: Tokens) -> Result:
    tokens.expect("deallocate prepare", "deallocate")
    name = None if tokens.accept("all") else tokens.name()
    tokens.end()
    session.prepared.close_named(name)
    return done("DEALLOCATE" if name else "DEALLOCATE ALL")


def discard(session: Session, tokens: Tokens) -> Result:
    tokens.expect("discard")
    what = tokens.expect("all", "plans", "sequences", "temp", "temporary")
    tokens.end()
    if what == "all":
        if session.transaction.in_block:
            raise SqlError("25001", "DISCARD ALL cannot run inside a transaction block")
        session.portals.close_all()
        session.prepared.close_all()
        session.settings.reset_all()
    if what in ("all", "temp", "temporary"):
        for kind, name in session.backend.temporaries():
            drop = statement_of(f"DROP {kind} temp.{quote(name)}")
            session.run(drop, drop.text)
    return done(f"DISCARD {what.upper().removesuffix('ORARY')}")
