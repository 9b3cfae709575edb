"""Prometheus's text format."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping

from dynamic_tables.client_activity import STATES, Activity, HasClients
from dynamic_tables.runner.status_publisher import StatusPublisher
from dynamic_tables.runner.timelines import Timelines

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
Sample = tuple[Mapping[str, str], float | None]
Families = dict[tuple[str, str], Iterable[Sample]]
"""By name and meaning."""


def metrics(publisher: StatusPublisher, timelines: Timelines, server: HasClients | None) -> str:
    runner = publisher.status
    tables = [({"database": each.name.database, "table": str(each.name)}, each) for each in runner.tables]
    statuses = [(labels, table.status) for labels, table in tables]
    totals = [(labels, timelines.of(table.name).totals) for labels, table in tables]
    slots = {slot["name"]: slot["wal_bytes"] for _, status in statuses for slot in status.replication_slots}
    families: Families = {
        ("dynamic_table_lag_seconds", "Age of the source snapshot that the table reflects."): (
            (labels, status.lag_seconds) for labels, status in statuses
        ),
        ("dynamic_table_target_lag_seconds", "Its target lag, or the one that it takes from its neighbours."): (
            (labels, table.allowed_lag) for labels, table in tables if table.scheduled
        ),
        ("dynamic_table_state", "1 for the state that the table is in."): (
            (labels | {"state": state}, int(status.state == state))
            for labels, status in statuses
            for state in ("active", "suspended", "failing")
        ),
        ("dynamic_table_needs_dbt", "Its inputs that only a dbt run can update. Its lag does not count them."): (
            (labels, len(status.needs_dbt)) for labels, status in statuses
        ),
        ("dynamic_table_failed_tests", "Its data tests that fail, under on_test_failure."): (
            (labels, len(status.failed_tests)) for labels, status in statuses
        ),
        ("dynamic_table_rows", "Rows in the table."): ((labels, status.rows) for labels, status in statuses),
        ("dynamic_table_kept_rows", "Frozen rows that an earlier definition made."): (
            (labels, status.kept_rows) for labels, status in statuses
        ),
        ("dynamic_table_state_bytes", "Estimated size of its state and change logs."): (
            (labels, status.state_bytes) for labels, status in statuses
        ),
        ("dynamic_table_refreshes_total", "Refreshes by this runner."): (
            (labels | {"action": action}, counts[action])
            for labels, counts in totals
            for action in ("no_change", "incremental", "full", "failed")
        ),
        ("dynamic_table_refresh_seconds_total", "Time spent in them."): (
            (labels, counts["microseconds"] / 1e6) for labels, counts in totals
        ),
        ("dynamic_table_changed_rows_total", "Rows that they inserted and deleted."): (
            (labels | {"change": change}, counts[change])
            for labels, counts in totals
            for change in ("inserted", "deleted")
        ),
        ("dynamic_slot_wal_bytes", "WAL that PostgreSQL keeps for our replication slot."): (
            ({"slot": name}, held) for name, held in slots.items()
        ),
        ("dynamic_runner_healthy", "Whether it can reach and write the database."): [({}, int(not runner.problem))],
        ("dynamic_runner_start_time_seconds", "When the runner started."): [({}, runner.started_at)],
    }
    families |= _of_server(server.activity()) if server else {}
    lines = []
    for (name, meaning), samples in families.items():
        lines += [f"# HELP {name} {meaning}", f"# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}"]
        lines += [f"{name}{_label_set(labels)} {value}" for labels, value in samples if value is not None]
    return "\n".join(lines) + "\n"


def _of_server(activity: Activity) -> Families:
    sessions, now = activity.sessions, time.time()
    return {
        ("dynamic_server_sessions", "Clients that are logged in."): (
            ({"state": state}, sum(session.state == state for session in sessions)) for state in STATES
        ),
        ("dynamic_server_longest_seconds", "The longest time for which a session has been in that state."): (
            ({"state": state}, max((now - each.since for each in sessions if each.state == state), default=0))
            for state in STATES
        ),
        ("dynamic_server_statements_total", "Statements of clients."): (
            ({"outcome": outcome}, count) for outcome, count in activity.statements.items()
        ),
        ("dynamic_server_statement_seconds_total", "Time spent in them."): [({}, activity.statement_seconds)],
        ("dynamic_server_rows_sent_total", "Rows sent to clients."): [({}, activity.rows_sent)],
        ("dynamic_server_refused_logins_total", "Connections that did not get in."): (
            ({"cause": cause}, count) for cause, count in activity.logins_refused.items()
        ),
    }


def _label_set(labels: Mapping[str, str]) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
    return "{" + ",".join(f'{key}="{text.translate(escapes)}"' for key, text in labels.items()) + "}" if labels else ""
