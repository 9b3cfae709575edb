"""`dbt-dynamic run` in a process of its own, first beside a writer in this one, then with nothing to do."""

from __future__ import annotations

import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from benchmarks.process import cpu_seconds, spread
from benchmarks.runner import workload
from dynamic_tables import DynamicTables
from dynamic_tables.project.file_lock import wait_for_file
from dynamic_tables.runner.status_file import StatusFile
from integration_tests.tpch.live import serving

Connect = Callable[[], Any]
_WARM_UP_SECONDS = 15
_SAMPLE_SECONDS = 0.25
_WRITE_EVERY_SECONDS = 1.0


def measure(path: Path, sources: int, busy_seconds: float, idle_seconds: float, is_served: bool) -> None:
    with (_server if is_served else _runner)(path) as (pid, connect):
        busy = _beside_a_writer(path, pid, connect, sources, busy_seconds) if busy_seconds else None
        if idle_seconds:
            time.sleep(_WARM_UP_SECONDS)
            lags, cpu = _watch(path, pid, idle_seconds)
            print(f"Idle, for {idle_seconds:g} s: lag {spread(lags)}; runner at {cpu:.2%} of a core")
    if busy:
        _check(path, *busy)


@contextmanager
def _runner(path: Path) -> Iterator[tuple[int, Connect]]:
    command = [sys.executable, "-m", "dynamic_tables.cli", "run", "--database", str(path)]
    with path.with_name("runner.log").open("w") as log, subprocess.Popen(command, stderr=log) as runner:
        try:
            yield runner.pid, lambda: wait_for_file(lambda: duckdb.connect(path), 60)
        finally:
            runner.terminate()


@contextmanager
def _server(path: Path) -> Iterator[tuple[int, Connect]]:
    with serving(path) as server:
        yield server.pid, server.connect


def _beside_a_writer(path: Path, pid: int, connect: Connect, sources: int, seconds: float) -> tuple[float, float]:
    """Returns when the measurement started and ended."""
    stop_writing = threading.Event()
    waits: list[float] = []
    writer = threading.Thread(target=_write_steadily, args=(connect, sources, stop_writing, waits))
    writer.start()
    try:
        time.sleep(_WARM_UP_SECONDS)
        started = time.time()
        waits.clear()
        lags, cpu = _watch(path, pid, seconds)
        ended = time.time()
    finally:
        stop_writing.set()
        writer.join()
    print(f"Beside a writer, for {seconds:g} s: lag {spread(lags)}; runner at {cpu:.0%} of a core")
    print(f"  the writer made {len(waits)} commits, and waited to connect {spread(waits)}")
    return started, ended


def _write_steadily(connect: Connect, sources: int, stop: threading.Event, waits: list[float]) -> None:
    while not stop.wait(_WRITE_EVERY_SECONDS):
        asked = time.monotonic()
        with connect() as connection:
            waits.append(time.monotonic() - asked)
            workload.write(connection, sources)


def _watch(path: Path, pid: int, seconds: float) -> tuple[list[float], float]:
    """Every table's lag at even intervals, as `status` would give it, and the runner's share of a core."""
    file, lags = StatusFile(path), []
    started, cpu = time.monotonic(), cpu_seconds(pid)
    while time.monotonic() - started < seconds:
        notice = file.read()
        assert notice and notice.tables, "The runner is not running. See runner.log."
        times = [table.data_time for table in notice.tables if str(table.name) != workload.SLOW_TABLE]
        lags += [time.time() - data_time for data_time in times if data_time]
        time.sleep(_SAMPLE_SECONDS)
    return lags, (cpu_seconds(pid) - cpu) / (time.monotonic() - started)


def _check(path: Path, started: float, ended: float) -> None:
    with duckdb.connect(path) as connection:
        tables = DynamicTables(connection)
        history = [result for result in tables.history(limit=10**6) if started <= result.started_at <= ended]
        if slow := [result.seconds for result in history if result.table == workload.SLOW_TABLE]:
            print(f"The slow table, which the other figures leave out, took {', '.join(f'{s:.0f} s' for s in slow)}.")
        history = [result for result in history if result.table != workload.SLOW_TABLE]
        print(f"Refreshes beside the writer: {dict(Counter(result.action for result in history))}")
        print(f"  lag at the end of each, which is its peak: {spread([r.lag_seconds or 0 for r in history])}")
        tables.refresh()
        checks = [tables.verify(name) for name in tables.records()]
    print(f"{sum(map(bool, checks))} of {len(checks)} tables equal their query.")
    if not all(checks):
        sys.exit(1)
