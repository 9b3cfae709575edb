"""Run the example project on a coordinator and two workers, change its sources, refresh, and verify."""

import argparse
import shutil
import sys
import time
from pathlib import Path

from dynamic_tables import DynamicTableError, DynamicTables
from dynamic_tables.engines import trino
from integration_tests.tpch import ChangeGenerator
from integration_tests.trino import example
from integration_tests.trino.cluster import cluster, connect

ROW = "{:<32}{:<13}{:>10}{:>10}{:>10}"
_STARTED = time.monotonic()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--scale", type=float, default=0.01, help="TPC-H scale factor")
    parser.add_argument("--directory", type=Path, default=example.ROOT / ".cache", help="where to make demo-trino/")
    options = parser.parse_args()
    directory = options.directory.resolve() / "demo-trino"
    shutil.rmtree(directory, ignore_errors=True)

    say("Starting a coordinator and two workers")
    with cluster(directory, workers=2) as port:
        say(f"Loading TPC-H at scale factor {options.scale:g} into Iceberg")
        example.load(port, options.scale, files=4)
        say("Registering the models with `dbt run`, on stock dbt-trino and the package")
        target = example.project(directory, port, "analytics")
        example.build(target)
        say("Adopting and filling them")
        tables = DynamicTables(trino.connect(target))
        tables.refresh()
        batch = ChangeGenerator(connect(port).cursor(), 0.001, schema="raw").apply()
        say(f"Inserted {batch.inserted} orders, updated {batch.updated} and deleted {batch.deleted}. Refreshing")
        results = tables.refresh()
        print("\n" + ROW.format("table", "action", "inserted", "deleted", "seconds"))
        for result in results:
            figures = result.rows_inserted, result.rows_deleted, f"{result.seconds:.1f}"
            print(ROW.format(result.table, result.action, *figures))
        print()
        say("Checking every table against its query")
        wrong = [check for result in results if not (check := tables.verify(result.table))]
    for check in wrong:
        print(f"{check.table} is WRONG: {check.detail}")
    rebuilt = [result for result in results if result.action == "full"]
    for result in rebuilt:
        print(f"{result.table} was rebuilt: {result.reason}")
    say(f"{len(results) - len(wrong)} of {len(results)} tables equal their query. Trino has stopped")
    return bool(wrong or rebuilt)


def say(message: str) -> None:
    print(f"[{time.monotonic() - _STARTED:4.0f} s] {message}.", flush=True)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except DynamicTableError as error:
        sys.exit(f"\n{error}")
