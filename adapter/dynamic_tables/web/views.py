"""The JSON that the dashboard and /healthz are made of."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any

from dynamic_tables.names import TableName
from dynamic_tables.runner.board import Board
from dynamic_tables.runner.journal import Journal
from dynamic_tables.runner.standing import Standing


def condition(table: Standing) -> str:
    """One word for how a table is doing, which gives it its colour."""
    status = table.status
    if status.state != "active":
        return status.state
    if status.waiting_for:
        return "waiting"
    if table.allowed_lag is None or not table.scheduled or status.lag_seconds is None:
        return "unscheduled"
    return "late" if status.lag_seconds > table.allowed_lag else "fresh"


def overview(board: Board) -> dict[str, Any]:
    notice = board.notice
    layers: dict[TableName, int] = {}
    tables = []
    for table in notice.tables:
        parents = [name for name in table.inputs if name in layers]
        layers[table.name] = 1 + max((layers[name] for name in parents), default=0)
        tables.append(
            vars(table.status)
            | {
                "id": table.name.sql,
                "name": table.name.name,
                "layer": layers[table.name],
                "parents": [name.sql for name in parents],
                "allowed_lag": table.allowed_lag,
                "condition": condition(table),
                "orphan": board.orphans.get(table.name),
            }
        )
    return {
        "database": board.label,
        "activity": notice.activity,
        "activity_seconds": time.time() - notice.activity_since,
        "problem": notice.problem,
        "tables": tables,
    }


def details(board: Board, journal: Journal, table_id: str) -> dict[str, Any] | None:
    name = next((table.name for table in board.notice.tables if table.name.sql == table_id), None)
    if not name:
        return None
    page = journal.page(name)
    plan = page.explanation
    return {
        "now": time.time(),
        "advances": list(page.advances),
        "refreshes": [vars(result) for result in page.refreshes],
        "explanation": {"error": plan} if isinstance(plan, str) else vars(plan),
    }


def health(board: Board) -> dict[str, Any]:
    """A failing table leaves the runner healthy: a restart would not help it."""
    notice = board.notice
    return {
        "ok": not notice.problem,
        "activity": notice.activity,
        "problem": notice.problem,
        "tables": Counter(map(condition, notice.tables)),
    }
