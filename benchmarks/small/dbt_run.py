"""`dbt run` of small models: as dynamic tables, and as stock dbt's tables."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import duckdb

from benchmarks.runner import workload

WIDTH, SOURCE_ROWS = 16, 10_000
_SOURCES = ["customers", *(f"events_{source}" for source in range(workload.SOURCES))]


@dataclass(frozen=True)
class Project:
    folder: Path

    @classmethod
    def write(cls, folder: Path, adapter: str, **config: str) -> Project:
        output = {"type": adapter, "path": "warehouse.duckdb", "threads": 2}
        files = {
            "profiles.yml": {"small": {"target": "dev", "outputs": {"dev": output}}},
            "dbt_project.yml": {
                "name": "small",
                "profile": "small",
                "flags": {"send_anonymous_usage_stats": False},
                "models": {f"+{key}": value for key, value in config.items()},
            },
            "models/sources.yml": {"sources": [{"name": "main", "tables": [{"name": name} for name in _SOURCES]}]},
        }
        (folder / "models").mkdir(parents=True)
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content))
        for name, sql in workload.models(WIDTH).items():
            (folder / "models" / f"{name}.sql").write_text(re.sub(r"(?<=FROM |JOIN )\w+", _reference, sql))
        with duckdb.connect(folder / "warehouse.duckdb") as connection:
            workload.load(connection, WIDTH, SOURCE_ROWS)
        project = cls(folder)
        project.dbt("parse")
        return project

    def dbt(self, command: str) -> float:
        started = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("dbt"), "--quiet", command], cwd=self.folder, check=True)
        return time.perf_counter() - started

    def actions(self) -> set[str]:
        results = json.loads((self.folder / "target/run_results.json").read_text())["results"]
        return {result["adapter_response"]["action"] for result in results}


def measure(repeats: int) -> Iterator[str]:
    first, unchanged = [], []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(repeats):
            ours = Project.write(
                Path(folder, "dynamic"), "dynamic", materialized="dynamic_table", target_lag="1 minute"
            )
            stock = Project.write(Path(folder, "stock"), "duckdb", materialized="table")
            first.append((ours.dbt("run"), stock.dbt("run")))
            unchanged.append((ours.dbt("run"), stock.dbt("run")))
            if ours.actions() != {"no_change"}:
                raise AssertionError(f"an unchanged run reported {ours.actions()}")
            for project in (ours, stock):
                shutil.rmtree(project.folder)
    for case, pairs in (("first", first), ("unchanged", unchanged)):
        ours_seconds, stock_seconds = map(median, zip(*pairs, strict=True))
        ratio = median(ours / stock for ours, stock in pairs)
        yield f"{case} dbt run: {ours_seconds:.1f} s, against {stock_seconds:.1f} s for tables: {ratio:.2f} of the time"


def _reference(name: re.Match[str]) -> str:
    return f"{{{{ source('main', '{name[0]}') }}}}" if name[0] in _SOURCES else f"{{{{ ref('{name[0]}') }}}}"
