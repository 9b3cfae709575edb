"""DECLARE, FETCH, MOVE and CLOSE."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dynamic_tables.server.errors import SqlError, unsupported
from dynamic_tables.server.lexer import Tokens
from dynamic_tables.server.portals import Portal
from dynamic_tables.server.rows import Result, Rows, done
from dynamic_tables.server.session import Session
from dynamic_tables.server.statement import Statement, parse_one
from dynamic_tables.server.values.columns import Batch, Column

_ALL = 1 << 62
_DIRECTIONS = {"next": ("forward", 1), "prior": ("forward", -1), "first": ("absolute", 1), "last": ("absolute", -1)}


class Declaration(NamedTuple):
    name: str
    options: set[str]
    query: Statement


def read_declaration(tokens: Tokens) -> Declaration:
    tokens.expect("declare")
    name = tokens.name()
    options = set(iter(lambda: tokens.choice("binary", "asensitive", "insensitive", "no scroll", "scroll") or "", ""))
    options.add(tokens.expect("cursor with hold", "cursor without hold", "cursor"))
    tokens.expect("for")
    return Declaration(name, options, parse_one(tokens.rest()))


def declare(session: Session, tokens: Tokens, values: Sequence[Any]) -> Result:
    name, options, query = read_declaration(tokens)
    is_holdable = "cursor with hold" in options
    if not query.is_query or query.may_write:
        raise unsupported("a cursor can be declared only for a query that writes nothing")
    if session.is_alone and not (is_holdable or session.transaction.in_block):
        raise SqlError("25P01", "DECLARE CURSOR can only be used in transaction blocks")
    session.portals.make_room(name)
    portal = session.portals.items[name] = Portal(
        query,
        query.text,
        formats=("binary" in options,),
        result=session.run(query, query.text, values),
        is_holdable=is_holdable,
        is_scrollable="scroll" in options,
    )
    if portal.is_scrollable:
        _rows_of(portal).detach(session.quota)
    return done("DECLARE CURSOR")


def fetch(session: Session, tokens: Tokens) -> Result:
    portal, direction, count = _read_request(session, tokens)
    rows = Rows(_rows_of(portal).columns, _travel(portal, direction, count))
    return Result("FETCH {}".format, rows, portal.formats)


def move(session: Session, tokens: Tokens) -> Result:
    return done(f"MOVE {sum(map(len, _travel(*_read_request(session, tokens))))}")


def close(session: Session, tokens: Tokens) -> Result:
    tokens.expect("close")
    name = None if tokens.accept("all") else tokens.name()
    tokens.end()
    session.portals.close_named(name)
    return done("CLOSE CURSOR" if name else "CLOSE CURSOR ALL")


def fetched_columns(session: Session, tokens: Tokens) -> Sequence[Column]:
    return _rows_of(_read_request(session, tokens)[0]).columns


def _read_request(session: Session, tokens: Tokens) -> tuple[Portal, str, int]:
    """The direction is forward, absolute or relative. Backward is forward with a negative count."""
    tokens.expect("fetch", "move")
    word = tokens.choice(*_DIRECTIONS, "absolute", "relative", "forward", "backward") or "forward"
    if word in _DIRECTIONS:
        direction, count = _DIRECTIONS[word]
    else:
        given = _ALL if tokens.accept("all") else tokens.integer()
        direction, count = word, 1 if given is None else given
    tokens.choice("from", "in")
    name = tokens.name()
    tokens.end()
    return (
        (session.portals[name], "forward", -count)
        if direction == "backward"
        else (session.portals[name], direction, count)
    )


def _rows_of(portal: Portal) -> Rows:
    if not portal.rows:
        raise SqlError("55000", "the portal has no rows to fetch")
    return portal.rows


def _travel(portal: Portal, direction: str, count: int) -> Iterator[Batch]:
    if direction == "forward" and count > 0:
        yield from _forward(portal, count)
    elif direction == "forward" and count < 0:
        for _ in range(-count):
            if not (row := _jump(portal, portal.position - 1)):
                break
            yield from row
    elif direction != "absolute":
        yield from _jump(portal, portal.position + count)
    else:
        spool = _rows_of(portal).spool if portal.is_scrollable else None
        yield from _jump(portal, count + len(spool) + 1 if count < 0 and spool is not None else count)


def _forward(portal: Portal, count: int) -> Iterator[Batch]:
    rows = _rows_of(portal)
    for batch in rows.take(count):
        portal.position += len(batch)
        count -= len(batch)
        yield batch
    if count and portal.is_scrollable:
        portal.position = rows.position + 1


def _jump(portal: Portal, target: int) -> list[Batch]:
    """Goes to that row and gives it, if there is one."""
    rows = _rows_of(portal)
    if portal.is_scrollable and rows.spool is not None:
        portal.position = rows.position = max(0, min(target - 1, len(rows.spool)))
    elif target <= portal.position and (target or portal.position):
        raise SqlError("55000", "cursor can only scan forward. Declare it with SCROLL")
    if target <= 0:
        return []
    for _ in _forward(portal, target - 1 - portal.position):
        pass
    return list(_forward(portal, 1))
