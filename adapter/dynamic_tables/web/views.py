"""The JSON that the dashboard and /healthz are made of."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any

from dynamic_tables.client_activity import HasClients
from dynamic_tables.names import TableName
from dynamic_tables.runner.status_publisher import StatusPublisher
from dynamic_tables.runner.timelines import Timelines
from dynamic_tables.web.lineage import Lineage
from dynamic_tables.web.notices import Notices


def overview(publisher: StatusPublisher, server: HasClients | None) -> dict[str, Any]:
    # In this order, since the runner posts its tables first.
    has_read_catalog, runner = publisher.has_read_catalog, publisher.status
    lineage = Lineage(runner.tables, publisher.project)
    layers: dict[TableName, int] = {}
    tables = []
    for table in runner.tables:
        parents = [name for name in table.inputs if name in layers]
        layers[table.name] = 1 + max((layers[name] for name in parents), default=0)
        tables.append(
            vars(table.status)
            | lineage.node(table.name)
            | {
                "layer": layers[table.name],
                "parents": [name.sql for name in parents],
                "allowed_lag": table.allowed_lag,
                "is_held": table.is_held,
                "orphan": publisher.orphans.get(table.name),
            }
        )
    return {
        "database": publisher.label,
        "activity": runner.activity,
        "activity_seconds": time.time() - runner.activity_since,
        "problem": runner.problem,
        "has_read_catalog": has_read_catalog,
        "tables": tables,
        "others": [lineage.node(name) for name in lineage.columns if name not in lineage.tables],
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
    lineage = Lineage(publisher.status.tables, publisher.project)
    name = next((name for name in lineage.tables if name.sql == table_id), None)
    if not name:
        return None
    timelines.viewed = name
    timeline = timelines.of(name)
    plan = timeline.advised
    return {
        "now": time.time(),
        "notices": [vars(notice) for notice in Notices(publisher, timelines, lineage, name)],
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
