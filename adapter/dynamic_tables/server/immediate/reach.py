"""Which of some dynamic tables a statement reads, through views and macros too."""

from __future__ import annotations

import re
from collections.abc import Collection

from dynamic_tables.catalog.graph import Graph
from dynamic_tables.engines.duckdb.parse_tree import nodes_of
from dynamic_tables.engines.duckdb.served.bound_plans import BoundPlan
from dynamic_tables.names import TableName, fold
from dynamic_tables.server.backend import Backend
from dynamic_tables.server.statement import Statement

_VALUES = re.compile(r"\bvalues\b")
_MAY_READ = re.compile(r"\w\s*\(|\"\s*\(|\b(?:select|from|table)\b")
_VIEWS_AND_MACROS = """
    SELECT view_name, sql FROM duckdb_views() WHERE NOT internal
    UNION ALL SELECT function_name, macro_definition FROM duckdb_functions() WHERE NOT internal
"""
# They may name a table, and read none of its rows.
_READING_NO_ROWS = ("alter", "comment", "describe", "desc", "drop", "show", "use")


def read_by(
    backend: Backend, statement: Statement, sql: str, graph: Graph, among: Collection[TableName]
) -> set[TableName]:
    if statement.verb in _READING_NO_ROWS or _inserts_constants(statement):
        return set()
    plan = backend.plan(sql)
    # A table with a cold tier is a view, so no plan names it.
    unseen = [name for name in among if plan["error"] or graph.records[name].definition.config.cold_after]
    texts = _with_definitions(backend, sql) if unseen else []
    named = {name for name in unseen if any(_mentions(text, name.name) for text in texts)}
    return named | BoundPlan(list(nodes_of(plan))).tables.intersection(among)


def _inserts_constants(statement: Statement) -> bool:
    """Binding a long list of values would cost a loader as much again as inserting it."""
    values = statement.masked.startswith("insert") and _VALUES.search(statement.top_level)
    return bool(values) and not _MAY_READ.search(statement.masked, values.end())


def _with_definitions(backend: Backend, sql: str) -> list[str]:
    """The statement's text, and that of every view and macro that it may reach."""
    texts, unused = [fold(sql)], dict(enumerate(backend.ask(_VIEWS_AND_MACROS)))
    for text in texts:
        named = [place for place, (name, _) in unused.items() if _mentions(text, name)]
        texts += [fold(unused.pop(place)[1] or "") for place in named]
    return texts


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(fold(name))}(?!\w)", text.replace('""', '"')))
