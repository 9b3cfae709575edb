"""Runs dbt again, for models whose Jinja depends on the time or on data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dynamic_tables.project.commands import run_dbt
from dynamic_tables.project.target import Target
from dynamic_tables.reports.status import TableStatus


def recompile(target: Target, tables: Iterable[TableStatus], selectors: Sequence[str] | None) -> None:
    """Without selectors: the models that are deployed already. `dbt run` also refreshes, so it skips the suspended."""
    models = [table for table in tables if table.model]
    running = [table for table in models if not table.status.waiting_for and table.status.state != "suspended"]
    selection = selectors or [
        f"{table.model},config.materialized:dynamic_table" for table in running if table.scheduled
    ]
    paused = [str(table.model) for table in models if table not in running]
    if selection:
        run_dbt(target, ["run", "--select", *selection, *(["--exclude", *paused] if paused else [])])
