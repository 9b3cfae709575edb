"""Conditions that users write on the columns of a model."""

from __future__ import annotations

from collections.abc import Mapping

from dynamic_tables.config import column_named
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError, EngineError, Unsupported
from dynamic_tables.names import fold
from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.binder.scope import with_fields
from dynamic_tables.plan.builder import Builder
from dynamic_tables.plan.inspector import FunctionKind
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import Call, Column, Expr
from dynamic_tables.syntax.statements import single_query

_ROW_BY_ROW = (FunctionKind.SCALAR, FunctionKind.CLOCK, FunctionKind.MACRO)


def predicate(session: Session, key: str, text: str, columns: Mapping[str, Column]) -> Expr:
    """A user's condition, parsed, so that it can be nothing but a condition on `columns`."""
    inspector = session.inspector

    def resolve(part: Expr) -> Expr | None:
        if isinstance(part, q.Name):
            first = part.parts[0]
            keyword = None if fold(first) in map(fold, columns) else inspector.keyword_value(fold(first))
            return keyword or with_fields(columns[column_named(key, first, columns)], part.parts[1:])
        if isinstance(part, q.Subquery | q.Star | q.Lambda | q.Position) or (isinstance(part, Call) and part.over):
            raise Unsupported("it may use only the row's own columns and the clock")
        return None

    try:
        query = inspector.parse(single_query(key, f"SELECT 1 WHERE {text}"))
        body = query.body
        if not isinstance(body, q.Select) or not body.where or body != q.Select(body.items, where=body.where):
            raise Unsupported("it is not one condition")
        if query.order or query.limit or query.offset:
            raise Unsupported("it is not one condition")
        return marks.transform(body.where, resolve)
    except (Unsupported, EngineError) as cause:
        raise _bad_predicate(key, text, cause) from None


def check_predicate(session: Session, key: str, text: str, columns: Mapping[str, Column]) -> Expr:
    """`predicate`, with the checks that are too slow to repeat on every refresh."""
    condition, inspector = predicate(session, key, text, columns), session.inspector
    try:
        if any(inspector.function_kind(call) not in _ROW_BY_ROW for call in marks.find([condition], Call)):
            raise Unsupported("it must give the same answer for the same row")
        if Builder(inspector).bindings([condition])[0].column.type.upper() != "BOOLEAN":
            raise Unsupported("it is not true or false")
    except Unsupported as cause:
        raise _bad_predicate(key, text, cause) from None
    return condition


def _bad_predicate(key: str, text: str, cause: Exception) -> ConfigError:
    return ConfigError(f"{key} {text!r} cannot be used: {cause}. Write a condition like day < date '2024-01-01'.")
