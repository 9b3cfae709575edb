"""A steady writer and eight readers on the served example. A client's error ends the benchmark."""

import os
import random
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb

from benchmarks.process import cpu_seconds, resident_bytes, spread
from dynamic_tables import DynamicTables
from integration_tests.tpch.live import COMMITS_SHOWN, LiveServer, OrderSystem, serving

READERS, READ_EVERY_SECONDS = 8, 0.2
COMMIT_EVERY_SECONDS, ORDERS_EACH = 0.25, 8
_WARM_UP_SECONDS, _PARTS = 15, 6
_DASHBOARD = (
    "select region, sum(revenue) from ads_region_revenue group by 1",
    "select * from ads_brand_returns where order_year = 1995",
    "select * from ads_segment_activity",
    "select * from dws_daily_sales where order_date = date '1995-01-01' + {n}",
    "select * from dws_customer_orders where customer_id = {n}",
)


class _Clients:
    def __init__(self, server: LiveServer) -> None:
        self._server, self.stop = server, threading.Event()
        self.acknowledged: dict[int, float] = {}
        self.first_seen: dict[int, float] = {}
        self.commit_seconds: list[float] = []
        self.read_seconds: list[float] = []

    def write(self) -> None:
        with self._server.connect() as connection:
            orders, pause = OrderSystem(connection, ORDERS_EACH), 0.0
            while not self.stop.wait(pause):
                started = time.time()
                orders.commit()
                self.acknowledged[orders.commits] = now = time.time()
                self.commit_seconds.append(now - started)
                pause = max(0.0, started + COMMIT_EVERY_SECONDS - now)

    def read(self, seed: int) -> None:
        draw = random.Random(seed)
        with self._server.connect() as connection:
            while not self.stop.wait(draw.uniform(0, 2 * READ_EVERY_SECONDS)):
                ((shown,),) = connection.execute(COMMITS_SHOWN).fetchall()
                started = time.time()
                self.first_seen.setdefault(shown, started)
                connection.execute(draw.choice(_DASHBOARD).format(n=draw.randrange(1000))).fetchall()
                self.read_seconds.append(time.time() - started)

    def lags(self, start: float, end: float) -> list[float]:
        """A commit that no reader saw counts as infinitely late."""
        seen, lags = float("inf"), []
        for commit in sorted(self.acknowledged, reverse=True):
            seen = min(seen, self.first_seen.get(commit, seen))
            lags += [seen - self.acknowledged[commit]] * (start <= self.acknowledged[commit] <= end)
        return lags


def run(database: Path, capture: str, seconds: float) -> float:
    """Returns the mean time that the tables of a round took."""
    os.sync()
    with serving(database) as server, ThreadPoolExecutor(READERS + 1) as pool:
        clients = _Clients(server)
        works = [pool.submit(clients.write), *(pool.submit(clients.read, seed) for seed in range(READERS))]
        try:
            time.sleep(min(_WARM_UP_SECONDS, seconds))
            start, cpu = time.time(), cpu_seconds(server.pid)
            peaks = _watch(server, database, seconds)
            end, cpu = time.time(), cpu_seconds(server.pid) - cpu
            time.sleep(min(_WARM_UP_SECONDS, seconds))
        finally:
            clients.stop.set()
        for work in works:
            work.result()
    lags = clients.lags(start, end)
    print(
        f"With {capture} capture, for {seconds:g} s: {len(lags):,} commits, the server at {cpu / seconds:.0%} of a core"
    )
    print(f"  from a commit to a reader seeing it: {spread(lags)}")
    print(f"  a transaction: {spread(clients.commit_seconds)}; a read: {spread(clients.read_seconds)}")
    for what, sizes in peaks.items():
        print(f"  {what}, the most MB in each of {_PARTS} parts: {', '.join(f'{size / 1e6:,.0f}' for size in sizes)}")
    return _check(database, start, end)


def _watch(server: LiveServer, database: Path, seconds: float) -> dict[str, list[int]]:
    """The peak of each size, in each part of the time."""
    start, peaks = time.time(), defaultdict[str, list[int]](lambda: [0] * _PARTS)
    with server.connect() as connection:
        while (share := (time.time() - start) / seconds) < 1:
            ((held,),) = connection.execute("select sum(memory_usage_bytes)::bigint from duckdb_memory()").fetchall()
            sizes = {
                "memory": resident_bytes(server.pid),
                "of that, DuckDB's cache and buffers": held,
                "the WAL": sum(_size(file) for file in database.parent.glob("*.wal*")),
                "the file": _size(database),
            }
            for what, size in sizes.items():
                peaks[what][int(share * _PARTS)] = max(peaks[what][int(share * _PARTS)], size)
            time.sleep(0.5)
    return peaks


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0


def _check(database: Path, start: float, end: float) -> float:
    with duckdb.connect(database) as connection:
        connection.execute("set enable_progress_bar = false")
        tables = DynamicTables(connection)
        history = [result for result in tables.history(limit=10**6) if start <= result.started_at <= end]
        rounds = [result.started_at for result in history if result.table == "main.ods_order_lines"]
        # The history keeps only each table's latest refreshes.
        mean = sum(result.seconds for result in history if result.started_at >= min(rounds)) / len(rounds)
        print(f"  a round: {mean * 1000:.0f} ms; refreshes: {dict(Counter(result.action for result in history))}")
        tables.refresh()
        checks = [tables.verify(name) for name in tables.records() if name.name.startswith(("ads", "dws"))]
    print(
        f"  {sum(map(bool, checks))} of the {len(checks)} tables of the last two layers equal their query.", flush=True
    )
    if not all(checks):
        sys.exit(1)
    return mean
