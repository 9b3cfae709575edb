"""A refresh of the example after a small change, beside the same models as dbt-trino tables.

Rows and bytes are the server's own counts of what every statement read, the catalog's and the capture's included.
The statements of each step are left beside the data, in a file such as mixed.sql, each with its own figures.
"""

import argparse
import json
import re
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import requests

from dynamic_tables import DynamicTables, RefreshResult
from dynamic_tables.engines import trino
from integration_tests.tpch import ChangeGenerator
from integration_tests.trino import example
from integration_tests.trino.cluster import HOST, LARGE_DATA, cluster, connect

FILES = 90
_UNITS = {"B": 0, "kB": 10, "MB": 20, "GB": 30, "TB": 40}


@dataclass(frozen=True)
class Cost:
    seconds: float
    statements: int
    rows: int
    bytes: int


def main() -> int:
    options = parse_options()
    directory = options.directory.resolve() / f"trino-sf{options.scale:g}"
    shutil.rmtree(directory, ignore_errors=True)
    # A table of terabytes has thousands of row groups of 128 MB. This gives a small one some to skip, on both sides.
    row_group = {"iceberg.parquet_writer_block_size": f"{min(options.scale, 128):g}MB"}
    keys = {"threads": 1, "session_properties": row_group}
    with cluster(directory, jvm=LARGE_DATA, config={"query.max-history": 5000}) as port:
        dynamic = example.project(directory, port, "dynamic", **keys)
        plain = example.project(directory, port, "plain", "table", **keys)
        tables = DynamicTables(trino.connect(dynamic))
        example.load(port, options.scale, FILES)
        example.build(dynamic, options.select)
        measure(port, directory, "first_build", lambda: timed(tables.refresh))

        costs = {}
        for pattern in options.patterns:
            ChangeGenerator(connect(port).cursor(), options.fraction, pattern, schema="raw").apply()
            costs[pattern] = measure(port, directory, pattern, lambda: refresh(tables))
        costs["table"] = rebuild = measure(port, directory, "table", lambda: example.build(plain, options.select))
        for pattern in options.patterns:
            cost = costs[pattern]
            print(
                f"{pattern}: the tables read {rebuild.rows / cost.rows:.1f} times the rows and "
                f"{rebuild.bytes / cost.bytes:.1f} times the bytes, and took {rebuild.seconds / cost.seconds:.2f} "
                "times as long."
            )
        (directory / "results.json").write_text(json.dumps({name: asdict(cost) for name, cost in costs.items()}))
        wrong = [name.name for name in tables.records() if not equals_plain(port, name.name)]
    print(f"These differ from dbt's tables: {', '.join(wrong)}" if wrong else "Every table equals dbt's.")
    return bool(wrong)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale factor")
    parser.add_argument("--fraction", type=float, default=0.001, help="share of the orders to change")
    parser.add_argument(
        "--patterns",
        nargs="+",
        choices=["append", "mixed", "scattered"],
        default=["append", "mixed"],
        help="the changes to measure",
    )
    parser.add_argument("--select", default="+ads_region_revenue", help="the models, as dbt selects them")
    parser.add_argument("--directory", type=Path, default=example.ROOT / ".cache", help="where the data goes")
    return parser.parse_args()


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def refresh(tables: DynamicTables) -> float:
    results: list[RefreshResult] = []
    seconds = timed(lambda: results.extend(tables.refresh()))
    if rebuilt := [f"{result.table}: {result.reason}" for result in results if result.action == "full"]:
        sys.exit("These were rebuilt, so there is no refresh to measure:\n" + "\n".join(rebuilt))
    return seconds


def measure(port: int, directory: Path, label: str, work: Callable[[], float]) -> Cost:
    earlier = queries(port)
    seconds = work()
    ran = [query for query_id, query in sorted(queries(port).items()) if query_id not in earlier]
    (directory / f"{label}.sql").write_text("\n".join(map(annotated, ran)))
    stats = [query["queryStats"] for query in ran]
    read = sum(in_bytes(stat["physicalInputDataSize"]) for stat in stats)
    cost = Cost(seconds, len(stats), sum(stat["rawInputPositions"] for stat in stats), read)
    print(
        f"{label:<12}{seconds:>7.1f} s{cost.statements:>6} statements{cost.rows:>13,} rows{read / 1e6:>9.1f} MB",
        flush=True,
    )
    return cost


def queries(port: int) -> dict[str, dict]:
    listed = requests.get(f"http://{HOST}:{port}/v1/query", headers={"X-Trino-User": "dbt"}, timeout=60).json()
    return {query["queryId"]: query for query in listed}


def annotated(query: dict) -> str:
    stats = query["queryStats"]
    figures = f"{stats['rawInputPositions']} rows, {stats['physicalInputDataSize']}, {stats['elapsedTime']}"
    return f"-- {figures}\n{query['query']};\n"


def in_bytes(size: str) -> int:
    number, unit = re.findall(r"([\d.]+)(\w+)", size)[0]
    return round(float(number) * 2 ** _UNITS[unit])


def equals_plain(port: int, table: str) -> bool:
    cursor = connect(port).cursor()
    columns = cursor.execute(f"describe plain.{table}").fetchall()
    row = ", ".join(f"round({name}, 9)" if type_ == "double" else name for name, type_, *_ in columns)
    sums = (f"select count(*), checksum(row({row})) from {schema}.{table}" for schema in ("dynamic", "plain"))
    ours, theirs = cursor.execute(" union all ".join(sums)).fetchall()
    return ours == theirs


if __name__ == "__main__":
    sys.exit(main())
