"""BEGIN, COMMIT, ROLLBACK and savepoints."""

from __future__ import annotations

from dynamic_tables.server.errors import SqlError, unsupported
from dynamic_tables.server.lexer import Tokens
from dynamic_tables.server.rows import Result, done
from dynamic_tables.server.session import Session
from dynamic_tables.server.session_parameters import isolation


def begin(session: Session, tokens: Tokens) -> Result:
    is_start = tokens.expect("begin", "start") == "start"
    tokens.choice("transaction", "work")
    read_only = read_modes(tokens)
    if session.transaction.in_block:
        session.warn("25001", "there is already a transaction in progress")
    if read_only is not None:
        session.transaction.set_read_only(read_only)
    session.transaction.in_block = True
    return done("START TRANSACTION" if is_start else "BEGIN")


def commit(session: Session, tokens: Tokens) -> Result:
    tokens.expect("commit", "end")
    tokens.choice("transaction", "work")
    return _end(session, tokens, commits=not session.transaction.has_failed)


def rollback(session: Session, tokens: Tokens) -> Result:
    tokens.expect("rollback", "abort")
    tokens.choice("transaction", "work")
    if not tokens.accept("to"):
        return _end(session, tokens, commits=False)
    session.transaction.rollback_to(_savepoint_name(tokens))
    return done("ROLLBACK")


def savepoint(session: Session, tokens: Tokens) -> Result:
    session.transaction.save(_savepoint_name(tokens))
    return done("SAVEPOINT")


def release(session: Session, tokens: Tokens) -> Result:
    tokens.expect("release")
    session.transaction.release(_savepoint_name(tokens))
    return done("RELEASE")


def read_modes(tokens: Tokens) -> bool | None:
    """Whether they ask for a read-only transaction, if they say. No other mode changes anything."""
    read_only = None
    while tokens.peek():
        mode = tokens.expect("isolation level", "read only", "read write", "deferrable", "not deferrable")
        if mode == "isolation level":
            isolation(tokens.expect("serializable", "repeatable read", "read committed", "read uncommitted"))
        elif mode.startswith("read"):
            read_only = mode == "read only"
        tokens.accept(",")
    return read_only


def _end(session: Session, tokens: Tokens, commits: bool) -> Result:
    if tokens.accept("prepared"):
        raise unsupported("two-phase commit is not supported")
    chains = tokens.choice("and chain", "and no chain") == "and chain"
    tokens.end()
    transaction = session.transaction
    if not transaction.in_block:
        if chains:
            raise SqlError("25P01", "AND CHAIN can only be used in transaction blocks")
        session.warn("25P01", "there is no transaction in progress")
    was_read_only = transaction.is_read_only
    if commits:
        transaction.commit()
    else:
        transaction.rollback()
    session.supervisor.transaction_ended()
    if chains:
        transaction.in_block = True
        transaction.set_read_only(was_read_only)
    return done("COMMIT" if commits else "ROLLBACK")


def _savepoint_name(tokens: Tokens) -> str:
    tokens.accept("savepoint")
    name = tokens.name()
    tokens.end()
    return name
