"""Build the example project on TPC-H, change its sources, and time a refresh beside a rebuild."""

import argparse
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from dynamic_tables import DynamicTableError, DynamicTables, RefreshResult
from dynamic_tables.project import find_target, run_dbt
from integration_tests import tpch

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = ROOT / "integration_tests" / "example"


LAYERS = ("ods", "dwd", "dws", "ads")
ROW = "{:<22}{:<13}{:>10}{:>10}{:>11}{:>11}"


def main() -> int:
    options = parse_options()
    shutil.rmtree(options.directory / "demo", ignore_errors=True)
    database = options.directory.resolve() / "demo" / "example.duckdb"
    database.parent.mkdir(parents=True)
    os.environ["EXAMPLE_DATABASE"] = str(database)
    os.environ["DBT_TARGET_PATH"] = str(database.with_name("target"))
    os.environ["DBT_LOG_PATH"] = str(database.with_name("logs"))
    target = find_target(EXAMPLE, EXAMPLE, "dev", "example", {"change_capture": options.capture})

    with step(f"Loading TPC-H at scale factor {options.scale:g}"), duckdb.connect(database) as connection:
        tpch.load(connection, tpch.generate(options.scale), schema="raw")
    with step("Building the example with `dbt run`"):
        run_dbt(target, ["run"])

    with target.connect() as connection:
        tables = DynamicTables(connection)
        batch = tpch.ChangeGenerator(connection, options.fraction, schema="raw").apply()
        print(
            f"\nInserted {batch.inserted:,} orders, updated {batch.updated:,} and deleted {batch.deleted:,}, "
            "each with its line items.\n"
        )
        started = time.perf_counter()
        results = tables.refresh()
        seconds = time.perf_counter() - started
        report(results, seconds, {result.table: time_rebuild(connection, tables, result) for result in results})

        with step("\nChecking every table against its query"):
            wrong = [check for result in results if not (check := tables.verify(result.table))]
    for check in wrong:
        print(f"{check.table} is WRONG: {check.missing_rows} rows missing, {check.extra_rows} extra.")
    print(f"{len(results) - len(wrong)} of {len(results)} tables equal their query.")
    print(f"The database and the generated SQL are in {os.path.relpath(database.parent)}.")
    return 1 if wrong else 0


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale factor")
    parser.add_argument("--fraction", type=float, default=0.001, help="share of the orders to change")
    parser.add_argument("--capture", choices=["stream", "binlog"], default="stream", help="change capture")
    parser.add_argument("--directory", type=Path, default=ROOT / ".cache", help="where to make demo/")
    options = parser.parse_args()
    if options.scale < 0.001 or not 0 < options.fraction <= 1:
        parser.error("--scale must be at least 0.001, and --fraction above 0 and at most 1")
    return options


@contextmanager
def step(title: str) -> Iterator[None]:
    print(f"{title} ... ", end="", flush=True)
    started = time.perf_counter()
    yield
    print(f"{time.perf_counter() - started:.1f} s")


def time_rebuild(connection: duckdb.DuckDBPyConnection, tables: DynamicTables, result: RefreshResult) -> float:
    """What the model would cost as a `table`: its query, stored and committed."""
    query = tables.explain(result.table).sql
    started = time.perf_counter()
    connection.execute(f"create table rebuilt as\n{query}")
    seconds = time.perf_counter() - started
    connection.execute("drop table rebuilt")
    return seconds


def report(results: list[RefreshResult], seconds: float, rebuilds: dict[str, float]) -> None:
    def name(result: RefreshResult) -> str:
        return result.table.removeprefix("main.")

    print(ROW.format("table", "action", "inserted", "deleted", "refresh", "rebuild"))
    for result in sorted(results, key=lambda result: LAYERS.index(name(result)[:3])):
        changed = f"{result.rows_inserted:,}", f"{result.rows_deleted:,}"
        print(ROW.format(name(result), result.action, *changed, ms(result.seconds), ms(rebuilds[result.table])))
    shared = seconds - sum(result.seconds for result in results)
    rebuild = sum(rebuilds.values())
    print(ROW.format("catalog and commit", "", "", "", ms(shared), ""))
    print(ROW.format("total", "", "", "", ms(seconds), ms(rebuild)))
    print(f"\nThe rebuild took {rebuild / seconds:.1f} times as long as the refresh.")


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"


if __name__ == "__main__":
    try:
        sys.exit(main())
    except DynamicTableError as error:
        sys.exit(f"\n{error}")
