"""The columns that a statement would return, without running it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from dynamic_tables.server import commands, parameters
from dynamic_tables.server.backend import Backend
from dynamic_tables.server.lexer import groups
from dynamic_tables.server.rows import text_columns
from dynamic_tables.server.session import Session
from dynamic_tables.server.statement import DML, Statement, statement_of
from dynamic_tables.server.values.columns import Column

_NAME = r'(?:"_*"|[\w$]+)'
_TABLE = rf"{_NAME}(?:\s*\.\s*{_NAME})*"
_TARGET = re.compile(
    rf"\b(?:insert\s+(?:or\s+\w+\s+)?into|update|delete\s+from|merge\s+into)\b\s*({_TABLE}"
    rf"(?:\s*as\b\s*{_NAME}|\s+(?={_NAME}\s+(?:set|using|where|returning)\b)(?!select|from|values){_NAME})?)"
)
_RETURNING = re.compile(r"\breturning\b")
_MERGE_ACTION = re.compile(r"\bmerge_action\b(?=\s*(,|$)|)")


def columns_of(session: Session, statement: Statement, sql: str, values: Sequence[Any]) -> Sequence[Column]:
    """Of a statement whose parameters are bound. None, for one that returns no rows."""
    if statement.verb == "execute":
        statement = commands.executed(session, statement)
        sql = statement.text
    if (columns := commands.columns_of(session, statement)) is not None:
        return columns
    if statement.explained:
        return text_columns("explain_key", "explain_value")
    if statement.verb == "call":
        return _described(session.backend, f"FROM {sql[len('call') :]}", values)
    if not (statement.is_query or statement.has_returning):
        return []
    if not statement.may_write:
        return _described(session.backend, sql, values)
    query = statement_of(_as_query(statement_of(sql)))
    return _described(session.backend, *parameters.bind(query, [0] * len(values), values))


def _described(backend: Backend, query: str, values: Sequence[Any]) -> list[Column]:
    return [backend.column(name, kind) for name, kind in backend.describe(query, values)]


def _as_query(statement: Statement) -> str:
    """DuckDB describes only queries. So each write becomes one, of what it returns from the table that it changes."""
    text, masked = statement.text, statement.masked
    if statement.verb in DML and (target := _TARGET.search(statement.top_level)):
        returning = _RETURNING.search(statement.top_level)
        returned = statement_of(text[returning.end() :] if returning else "1")
        items = returned.replace(_MERGE_ACTION, lambda use: "''" if use[1] is None else "'' AS merge_action")
        ctes = _as_query(statement_of(text[: target.start()]))
        return f"{ctes} SELECT {items}\nFROM {text[slice(*target.span(1))]}"
    for start, end in reversed(list(groups(masked))):
        if re.search(r"\b(as|materialized)\s*\($", masked[max(0, start - 100) : start]):
            text = f"{text[:start]}{_as_query(statement_of(text[start:end]))}\n{text[end:]}"
    return text
