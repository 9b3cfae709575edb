"""The JSON that the dashboard and /healthz are made of."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any

from dynamic_tables.client_activity import HasClients
from dynamic_tables.names import TableName
from dynamic_tables.runner.status_publisher import StatusPublisher
from dynamic_tables.runner.timelines import Timelines


def overview(publisher: StatusPublisher, server: HasClients | None) -> dict[str, Any]:
    runner = publisher.status
    layers: dict[TableName, int] = {}
    tables = []
    for table in runner.tables:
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
                "orphan": publisher.orphans.get(table.name),
            }
        )
    return {
        "database": publisher.label,
        "activity": runner.activity,
        "activity_seconds": time.time() - runner.activity_since,
        "problem": runner.problem,
        "tables": tables,
        "server": server and _clients(server),
    }


def _clients(server: HasClients) -> dict[str, Any]:
    activity, now = server.activity(), time.time()
    return {
        "address": str(server.address),
        "sessions": [vars(session) | {"seconds": now - session.since} for session in activity.sessions],
        "statements": activity.statements,
        "rows_sent": activity.rows_sent,
    }


def details(publisher: StatusPublisher, timelines: Timelines, table_id: str) -> dict[str, Any] | None:
    name = next((table.name for table in publisher.status.tables if table.name.sql == table_id), None)
    if not name:
        return None
    timeline = timelines.of(name)
    plan = timeline.explanation
    return {
        "now": time.time(),
        "advances": list(timeline.advances),
        "refreshes": [vars(result) for result in timeline.refreshes],
        "explanation": {"error": plan} if isinstance(plan, str) else vars(plan),
    }


def health(publisher: StatusPublisher) -> dict[str, Any]:
    """A failing table leaves the runner healthy: a restart would not help it."""
    runner = publisher.status
    return {
        "ok": not runner.problem,
        "activity": runner.activity,
        "problem": runner.problem,
        "tables": Counter(table.status.condition for table in runner.tables),
    }
