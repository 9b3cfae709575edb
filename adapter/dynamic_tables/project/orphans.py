"""Dynamic tables whose model was removed or renamed."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from dynamic_tables.names import TableName, fold
from dynamic_tables.project.commands import run_dbt
from dynamic_tables.project.target import Target
from dynamic_tables.reports.status import TableStatus

Manifest = dict[str, Any]


def parse_project(target: Target) -> Manifest:
    with tempfile.TemporaryDirectory() as directory:
        run_dbt(target, ["parse", "--target-path", directory, "--write-json"])
        return json.loads(Path(directory, "manifest.json").read_bytes())


def manifest_path(target: Target) -> Path:
    folder = os.environ.get("DBT_ENGINE_TARGET_PATH") or os.environ.get("DBT_TARGET_PATH") or "target"
    return target.project_dir / folder / "manifest.json"


def last_manifest(target: Target) -> Manifest | None:
    """What the last dbt command left behind: quick, and good enough for a hint."""
    try:
        return json.loads(manifest_path(target).read_bytes())
    except (OSError, ValueError):
        return None


def find_orphans(tables: Iterable[TableStatus], target: Target, manifest: Manifest | None) -> dict[TableName, str]:
    """Each orphan, and why it is one. Tables of other projects, and those made from Python, are never orphans."""
    if not manifest:
        return {}
    orphans = {}
    for table in tables:
        if not table.unique_id or not _is_of_project(table, target, manifest):
            continue
        node = manifest["nodes"].get(table.unique_id)
        if not node:
            orphans[table.name] = f"the project has no enabled model {table.model}"
        # In another schema, the same model may be the table of another target.
        elif fold(node["schema"]) == table.name.key[1] and fold(node["alias"]) != table.name.key[2]:
            orphans[table.name] = f"the model {table.model} now builds {node['alias']}"
    return orphans


def _is_of_project(table: TableStatus, target: Target, manifest: Manifest) -> bool:
    if table.project_dir and Path(table.project_dir).resolve() == target.project_dir.resolve():
        return True
    return str(table.unique_id).startswith(f"model.{manifest['metadata']['project_name']}.")
