"""Measures a dynamic table against the same view under PostgreSQL's pg_ivm extension.

Both get the same transactions. The time is that of the write and the maintenance, since pg_ivm does both at once.
"""

import argparse
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

import duckdb
import psycopg2

from benchmarks.warehouse import warehouse
from dynamic_tables import DynamicTables
from integration_tests.tpch import ChangeGenerator
from integration_tests.tpch.data import KEYS

VARIABLE = "PG_IVM"
SOURCES = ("customer", "orders", "lineitem")
QUERY = """
select c_nationkey as nation, o_orderdate as day, sum(l_extendedprice * (1 - l_discount)) as revenue, count(*) as lines
from lineitem join orders on o_orderkey = l_orderkey join customer on c_custkey = o_custkey
group by c_nationkey, o_orderdate
"""
CONTENTS = "select nation, day, revenue, lines from revenue order by nation, day"


class Ours:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection, self._tables = connection, DynamicTables(connection)
        for source in SOURCES:
            self._tables.configure_source(source, change_capture="binlog")
        self._tables.create("revenue", QUERY, refresh_mode="incremental")

    def apply(self, transaction: str) -> None:
        self._connection.execute(transaction)
        (result,) = self._tables.refresh()
        if result.action != "incremental":
            raise AssertionError(f"the refresh was {result.action}: {result.reason}")

    def contents(self) -> list[tuple]:
        return self._connection.execute(CONTENTS).fetchall()


class Peer:
    def __init__(self, cursor: psycopg2.extensions.cursor, data: duckdb.DuckDBPyConnection) -> None:
        self._cursor = cursor
        for source in SOURCES:
            self._copy(data, source)
        cursor.execute("create index on orders (o_custkey)")
        cursor.execute("select pgivm.create_immv('revenue', %s)", [QUERY])
        cursor.execute(f"vacuum analyze {', '.join(SOURCES)}, revenue")

    def apply(self, transaction: str) -> None:
        self._cursor.execute(transaction)

    def contents(self) -> list[tuple]:
        self._cursor.execute(CONTENTS)
        return self._cursor.fetchall()

    def _copy(self, data: duckdb.DuckDBPyConnection, table: str) -> None:
        columns = ", ".join(f"{name} {type_}" for name, type_, *_ in data.execute(f"describe {table}").fetchall())
        self._cursor.execute(f"create table {table} ({columns})")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows.csv")
            data.execute(f"copy {table} to '{path}' (header false)")
            with path.open("rb") as rows:
                self._cursor.copy_expert(f"copy {table} from stdin (format csv)", rows)
        self._cursor.execute(f"alter table {table} add primary key ({KEYS[table]})")


@contextmanager
def scratch_schema(address: str) -> Iterator[psycopg2.extensions.cursor]:
    """A cursor in a new schema, which is dropped afterwards."""
    schema = f"benchmark_{uuid.uuid4().hex[:8]}"
    with closing(psycopg2.connect(address)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute(f"create extension if not exists pg_ivm; create schema {schema}; set search_path = {schema}")
        try:
            yield cursor
        finally:
            cursor.execute("rollback")
            cursor.execute(f"drop schema {schema} cascade")


def compare(cursor: psycopg2.extensions.cursor, scale: float, repeats: int) -> Iterator[tuple[int, float, float]]:
    """For each number of changed orders: the median seconds of pg_ivm, and ours."""
    with warehouse(scale) as connection:
        sides = Peer(cursor, connection), Ours(connection)
        ((orders,),) = connection.execute("select count(*) from orders").fetchall()
        for count in sorted({3, 24, max(orders // 1000, 3), max(orders // 100, 3)}):
            changes, times = ChangeGenerator(connection, count / orders, seed=count), []
            for _ in range(1 + repeats):
                statements = ";\n".join(changes.next_batch().statements).replace(" main.", " ")
                times.append([_seconds(side.apply, f"begin; {statements}; commit") for side in sides])
            if sides[0].contents() != sides[1].contents():
                raise AssertionError(f"after changes of {count} orders, the two tables differ")
            theirs, ours = map(median, zip(*times[1:], strict=True))
            yield count, theirs, ours


def _seconds(apply: Callable[[str], None], transaction: str) -> float:
    started = time.perf_counter()
    apply(transaction)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.pg_ivm",
        description=__doc__,
        epilog=f"{VARIABLE} is the address of a PostgreSQL that has the extension, as postgresql://user@host/database.",
    )
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale factor (default: 1)")
    parser.add_argument("--repeats", type=int, default=5, help="changes of each size, after a first (default: 5)")
    arguments = parser.parse_args()
    if min(arguments.scale, arguments.repeats) <= 0:
        parser.error("--scale and --repeats must be above 0")
    if not (address := os.environ.get(VARIABLE)):
        print(f"Skipped the comparison with pg_ivm. To run it, set {VARIABLE} to the address of a PostgreSQL with it.")
        return
    try:
        with scratch_schema(address) as cursor:
            print("| orders changed | pg_ivm, ms | dynamic, ms | speed-up |\n|---|---|---|---|")
            for count, theirs, ours in compare(cursor, arguments.scale, arguments.repeats):
                print(f"| {count:,} | {theirs * 1000:,.1f} | {ours * 1000:,.1f} | {theirs / ours:.3g} |", flush=True)
    except psycopg2.Error as error:
        raise SystemExit(
            f"The PostgreSQL in {VARIABLE} failed. Check that it is up, and has pg_ivm.\n{error}"
        ) from None


if __name__ == "__main__":
    main()
