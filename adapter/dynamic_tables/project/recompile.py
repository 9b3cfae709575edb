"""Runs dbt again, for models that only it can update."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from dynamic_tables.project.commands import run_dbt
from dynamic_tables.project.orphans import last_manifest
from dynamic_tables.project.target import Target
from dynamic_tables.reports.status import TableStatus


def recompile(target: Target, tables: Iterable[TableStatus], selectors: Sequence[str] | None) -> None:
    """Without selectors: the deployed models, and what they need dbt for. dbt refreshes too, so not the suspended."""
    models = [table for table in tables if table.model]
    running = [table for table in models if not table.status.waiting_for and table.status.state != "suspended"]
    scheduled = [table for table in running if table.scheduled]
    unscheduled = {table.unique_id for table in models if not table.scheduled}
    inputs = {each for table in scheduled for each in table.needs_dbt if each.unique_id not in unscheduled}
    nodes = (last_manifest(target) or {}).get("nodes", {})

    def only(name: str | None, unique_id: str | None) -> str:
        """A bare name would also select a folder so called, and every version of the model."""
        file = PurePath(nodes.get(unique_id, {}).get("original_file_path", "*")).name
        return f"{name},file:{re.sub('[ ,]', '?', file)},resource_type:{str(unique_id).partition('.')[0]}"

    dynamic = [f"{only(table.model, table.unique_id)},config.materialized:dynamic_table" for table in scheduled]
    selection = selectors or [*dynamic, *sorted(only(each.name, each.unique_id) for each in inputs)]
    paused = [only(table.model, table.unique_id) for table in models if table not in running]
    # Only `dbt build` takes models and snapshots in one graph order.
    has_snapshots = any(selector.endswith(":snapshot") for selector in selection)
    command = ["build", "--resource-type", "model", "--resource-type", "snapshot"] if has_snapshots else ["run"]
    if selection:
        run_dbt(target, [*command, "--select", *selection, *(["--exclude", *paused] if paused else [])])
