"""Runs dbt again, for models that only it can update."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from dynamic_tables.project.commands import run_dbt
from dynamic_tables.project.target import Target
from dynamic_tables.reports.status import TableStatus


def recompile(target: Target, tables: Iterable[TableStatus], selectors: Sequence[str] | None) -> None:
    """Without selectors: the deployed models, and what they need dbt for. dbt refreshes too, so not the suspended."""
    models = [table for table in tables if table.model]
    running = [table for table in models if not table.status.waiting_for and table.status.state != "suspended"]
    scheduled = [table for table in running if table.scheduled]
    unscheduled = {table.unique_id for table in models if not table.scheduled}
    inputs = {each for table in scheduled for each in table.needs_dbt if each.unique_id not in unscheduled}
    upstream = sorted(f"{each.name},resource_type:{each.unique_id.partition('.')[0]}" for each in inputs)
    selection = selectors or [*(f"{table.model},config.materialized:dynamic_table" for table in scheduled), *upstream]
    paused = [str(table.model) for table in models if table not in running]
    # Only `dbt build` takes models and snapshots in one graph order.
    has_snapshots = any(selector.endswith(":snapshot") for selector in selection)
    command = ["build", "--resource-type", "model", "--resource-type", "snapshot"] if has_snapshots else ["run"]
    if selection:
        run_dbt(target, [*command, "--select", *selection, *(["--exclude", *paused] if paused else [])])
