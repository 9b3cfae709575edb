"""Which of some dynamic tables a statement reads, through views and macros too."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any, Protocol

from dynamic_tables.engines.duckdb.mentions import mentions, with_definitions
from dynamic_tables.engines.duckdb.served.bound_plans import BoundPlan
from dynamic_tables.engines.duckdb.served.effects import RUNS_A_STRING
from dynamic_tables.names import TableName
from dynamic_tables.server.immediate.tables import ImmediateTables
from dynamic_tables.server.statement import Statement

_INSERT_VALUES = re.compile(r'insert\s+(?:or\s+\w+\s+)?into\s+[\w."]+\s*(?:\([\w\s,"]*\)\s*)?values\b')
_COMPUTES_NAMES = re.compile(r'\bquery(?:_table)?"?\s*\(', re.I)
_MAY_READ = re.compile(r"\w\s*\(|\"\s*\(|\b(?:select|from|table)\b")
_VIEWS_AND_MACROS = """
    SELECT view_name, sql FROM duckdb_views() WHERE NOT internal
    UNION ALL SELECT function_name, coalesce(macro_definition, '') FROM duckdb_functions() WHERE NOT internal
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
    text = with_definitions(sql, binder.ask(_VIEWS_AND_MACROS)) if unseen else ""
    if RUNS_A_STRING in bound.scans or _COMPUTES_NAMES.search(text):
        return set(among)
    named = {name for name in unseen if mentions(text, name.name)}
    return named | bound.tables.intersection(among)


def _inserts_constants(statement: Statement) -> bool:
    """Binding a long list of values would cost a loader as much again as inserting it."""
    values = _INSERT_VALUES.match(statement.masked)
    return values is not None and not _MAY_READ.search(statement.masked, values.end())
