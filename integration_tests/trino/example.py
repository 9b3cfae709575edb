"""The example project on Trino: stock dbt-trino, the package, and TPC-H in Iceberg."""

import json
import shutil
from pathlib import Path

import yaml

from dynamic_tables.project import Target, find_target, run_dbt
from integration_tests.trino.cluster import connect, profile

ROOT = Path(__file__).parents[2]
_SOURCES = ("orders", "lineitem", "customer", "part", "nation", "region")
_ORDER_KEYS = {"orders": "o_orderkey", "lineitem": "l_orderkey"}
_KEYS_PER_SCALE = 6_000_000


def load(port: int, scale: float, files: int) -> None:
    """Orders and their lines go into that many files by key, as in a table that grew over time."""
    cursor = connect(port).cursor()
    cursor.execute("create schema if not exists raw")
    for table in _SOURCES:
        source = f'tpch."sf{scale:g}".{table}'
        columns = [
            f"cast({name} as decimal(15, 2)) as {name}" if type_ == "double" else name
            for name, type_, *_ in cursor.execute(f"describe {source}").fetchall()
        ]
        width = round(scale * _KEYS_PER_SCALE / files) + 1
        layout = (
            f"with (partitioning = array['truncate({_ORDER_KEYS[table]}, {width})'])" if table in _ORDER_KEYS else ""
        )
        cursor.execute(f"create table raw.{table} {layout} as select {', '.join(columns)} from {source}")


def project(directory: Path, port: int, schema: str, materialized: str = "dynamic_table", **keys: object) -> Target:
    """A copy of the example with the package installed. `keys` go into its profile."""
    directory = directory / schema
    shutil.copytree(ROOT / "integration_tests/example/models", directory / "models", dirs_exist_ok=True)
    settings = yaml.safe_load((ROOT / "integration_tests/example/dbt_project.yml").read_text())
    settings["models"]["example"]["+initialize"] = "on_schedule"  # The runner's first refresh builds the tables anyway.
    (directory / "dbt_project.yml").write_text(yaml.safe_dump(settings))
    outputs = {"trino": profile(port, schema) | keys}
    (directory / "profiles.yml").write_text(yaml.safe_dump({"example": {"target": "trino", "outputs": outputs}}))
    (directory / "packages.yml").write_text(yaml.safe_dump({"packages": [{"local": str(ROOT / "macros")}]}))
    target = find_target(directory, directory, "trino", "example", {"materialized": materialized})
    if not (directory / "dbt_packages").exists():
        run_dbt(target, ["deps"])
    return target


def build(target: Target, select: str = "example") -> float:
    """Runs dbt, and returns the seconds that its models took, without start-up and parsing."""
    run_dbt(target, ["run", "--select", select])
    results = json.loads((target.project_dir / "target/run_results.json").read_text())["results"]
    return sum(result["execution_time"] for result in results if result["unique_id"].startswith("model."))
