"""Which of some dynamic tables a statement reads, through views and macros too."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any, Protocol

from dynamic_tables.engines.duckdb.inspector import mentions
from dynamic_tables.engines.duckdb.served.bound_plans import BoundPlan
from dynamic_tables.engines.duckdb.served.effects import RUNS_A_STRING
from dynamic_tables.names import TableName, fold
from dynamic_tables.server.immediate.tables import ImmediateTables
from dynamic_tables.server.statement import Statement

_INSERT_VALUES = re.compile(r'insert\s+(?:or\s+\w+\s+)?into\s+[\w."]+\s*(?:\([\w\s,"]*\)\s*)?values\b')
_COMPUTES_NAMES = re.compile(r'\bquery(?:_table)?"?\s*\(')
_MAY_READ = re.compile(r"\w\s*\(|\"\s*\(|\b(?:select|from|table)\b")
_VIEWS_AND_MACROS = """
    SELECT view_name, sql FROM duckdb_views() WHERE NOT internal
    UNION ALL SELECT function_name, macro_definition FROM duckdb_functions() WHERE NOT internal
"""
# They may name a table, and read none of its rows.
_READING_NO_ROWS = ("alter", "comment", "describe", "desc", "drop", "show", "use")


class Binder(Protocol):
    def plan(self, sql: str) -> dict[str, Any]: ...

    def ask(self, sql: str) -> list[tuple[Any, ...]]: ...


def read_by(
    binder: Binder, statement: Statement, sql: str, tables: ImmediateTables, among: Collection[TableName]
) -> set[TableName]:
    if not among or statement.verb in _READING_NO_ROWS or _inserts_constants(statement):
        return set()
    records = tables.graph.records
    among = [name for name in among if name in records]
    plan = binder.plan(sql)
    bound = BoundPlan.of(plan)
    # A table with a cold tier is a view, so no plan names it.
    unseen = [name for name in among if plan["error"] or records[name].definition.config.cold_after]
    texts = _with_definitions(binder, sql) if unseen else []
    if RUNS_A_STRING in bound.scans or any(map(_COMPUTES_NAMES.search, texts)):
        return set(among)
    named = {name for name in unseen if any(_mentions(text, name.name) for text in texts)}
    return named | bound.tables.intersection(among)


def _inserts_constants(statement: Statement) -> bool:
    """Binding a long list of values would cost a loader as much again as inserting it."""
    values = _INSERT_VALUES.match(statement.masked)
    return values is not None and not _MAY_READ.search(statement.masked, values.end())


def _with_definitions(binder: Binder, sql: str) -> list[str]:
    """The statement's text, and that of every view and macro that it may reach."""
    texts, unused = [fold(sql)], dict(enumerate(binder.ask(_VIEWS_AND_MACROS)))
    for text in texts:
        named = [place for place, (name, _) in unused.items() if _mentions(text, name)]
        texts += [fold(unused.pop(place)[1] or "") for place in named]
    return texts


def _mentions(text: str, name: str) -> bool:
    return mentions(text.replace('""', '"'), name)
