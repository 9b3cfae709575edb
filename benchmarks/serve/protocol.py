"""What the protocol costs: the server's CPU time, beside that of the same work on a connection in this process."""

import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import psycopg

from benchmarks.process import cpu_seconds, resident_bytes
from dynamic_tables.server.logins import Logins
from integration_tests.tpch.live import serving

_POINT, _POINTS = "select * from raw.orders where o_orderkey = {}", 3000
_LINES = "select l_orderkey, l_quantity, l_extendedprice, l_shipdate, l_shipmode from raw.lineitem limit {}"
_MILLION, _LOADED_ROWS, _STREAMED_ROWS, _REPEATS = _LINES.format(1_000_000), 3_000_000, 10_000_000, 3
_EMPTY_TABLE = "create or replace table loaded as from raw.lineitem limit 0"


def measure(database: Path) -> None:
    csv, keys = database.with_name("lines.csv"), [random.randrange(1, 60_000) for _ in range(_POINTS)]

    def points(connection: psycopg.Connection | duckdb.DuckDBPyConnection) -> None:
        for key in keys:
            connection.execute(_POINT.format(key)).fetchall()

    with duckdb.connect(database) as local:
        local.execute("set enable_progress_bar = false")
        local.execute(f"copy (from raw.lineitem limit {_LOADED_ROWS}) to '{csv}' (header false)")
        point = _least(time.process_time, lambda: points(local))
        to_arrow = _least(time.process_time, lambda: local.sql(_MILLION).to_arrow_table())
        to_python = _least(time.process_time, lambda: local.execute(_MILLION).fetchall())
        read = _least(
            time.perf_counter, lambda: local.execute(f"{_EMPTY_TABLE}; copy loaded from '{csv}' (header false)")
        )
    with serving(database) as server, server.connect() as client:

        def cpu() -> float:
            return cpu_seconds(server.pid)

        Logins.beside(database).add("reader", server.password, read_only=True)
        for user in ("admin", "reader"):
            with server.connect(user) as connection:
                served = _least(cpu, partial(points, connection))
            print(
                f"{user}, a point query: {served / _POINTS * 1000:.2f} ms of CPU, {served / point:.2f} times in process"
            )
        served = _least(cpu, lambda: client.execute(_MILLION))
        print(
            f"A million rows: {served:.2f} s of CPU; in process {to_arrow:.3f} s to Arrow, {to_python:.2f} s to tuples"
        )
        print(f"  that is {served / to_arrow:.1f} times the first, and {served / to_python:.2f} times the second")
        served = _least(time.perf_counter, lambda: _copy_in(client, csv))
        print(f"COPY in, {csv.stat().st_size / 1e6:.0f} MB: {served:.2f} s, {read / served:.2f} of DuckDB's own speed")
        _stream(client, server.pid)  # DuckDB's cache takes the table's blocks.
        sizes = ", ".join(f"{size / 1e6:,.0f}" for size in _stream(client, server.pid))
        print(f"MB after each million of a result's rows: {sizes}\n", flush=True)


def _least(clock: Callable[[], float], work: Callable[[], object]) -> float:
    def once() -> float:
        started = clock()
        work()
        return max(clock() - started, 1e-3)

    return min(once() for _ in range(_REPEATS))


def _copy_in(client: psycopg.Connection, csv: Path) -> None:
    client.execute(_EMPTY_TABLE)
    with csv.open("rb") as file, client.cursor().copy("copy loaded from stdin (format csv)") as copy:
        while block := file.read(1 << 17):
            copy.write(block)


def _stream(client: psycopg.Connection, pid: int) -> list[int]:
    rows = client.cursor().stream(_LINES.format(_STREAMED_ROWS), size=10_000)
    return [resident_bytes(pid) for place, _ in enumerate(rows) if place % 1_000_000 == 0]
