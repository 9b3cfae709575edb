"""Refreshes a table, and adds to its explanation the statements that ran."""

from __future__ import annotations

from dataclasses import replace

from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName
from dynamic_tables.refresh.databases import run_rounds
from dynamic_tables.refresh.request import Request
from dynamic_tables.reports.explain import explain
from dynamic_tables.results import AnalysisFailed, Explanation
from dynamic_tables.tracing import recording


def explain_analyze(engine: Engine, name: TableName) -> Explanation:
    with recording() as trace:
        outcome = run_rounds(engine, Request([name]))
    try:
        # Only now, since the refresh may have planned the table again.
        planned = explain(engine, name)
    except DynamicTableError:
        outcome.checked()  # A failed refresh has the better account of the cause.
        raise
    explanation = replace(planned, refreshes=(*outcome.results, *outcome.failed), statements=tuple(trace.statements))
    if outcome.failures:
        raise AnalysisFailed(outcome, explanation)
    return explanation
