"""`dbt-dynamic run` in a process of its own, first beside a writer in this one, then with nothing to do."""

from __future__ import annotations

import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import duckdb

from benchmarks.process import cpu_seconds, spread
from benchmarks.runner import workload
from dynamic_tables import DynamicTables
from dynamic_tables.project.file_lock import wait_for_file
from dynamic_tables.runner.status_file import StatusFile

_WARM_UP_SECONDS = 15
_SAMPLE_SECONDS = 0.25
_WRITE_EVERY_SECONDS = 1.0


def measure(path: Path, sources: int, busy_seconds: float, idle_seconds: float) -> None:
    command = [sys.executable, "-m", "dynamic_tables.cli", "run", "--database", str(path)]
    with path.with_name("runner.log").open("w") as log, subprocess.Popen(command, stderr=log) as runner:
        try:
            busy = _beside_a_writer(path, runner.pid, sources, busy_seconds) if busy_seconds else None
            if idle_seconds:
                time.sleep(_WARM_UP_SECONDS)
                lags, cpu = _watch(path, runner.pid, idle_seconds)
                print(f"Idle, for {idle_seconds:g} s: lag {spread(lags)}; runner at {cpu:.2%} of a core")
        finally:
            runner.terminate()
    if busy:
        _check(path, *busy)


def _beside_a_writer(path: Path, pid: int, sources: int, seconds: float) -> tuple[float, float]:
    """Returns when the measurement started and ended."""
    stop_writing = threading.Event()
    waits: list[float] = []
    writer = threading.Thread(target=_write_steadily, args=(path, sources, stop_writing, waits))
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
    print(f"  the writer made {len(waits)} commits, and waited for the file {spread(waits)}")
    return started, ended


def _write_steadily(path: Path, sources: int, stop: threading.Event, waits: list[float]) -> None:
    while not stop.wait(_WRITE_EVERY_SECONDS):
        asked = time.monotonic()
        with wait_for_file(lambda: duckdb.connect(path), 60) as connection:
            waits.append(time.monotonic() - asked)
            workload.write(connection, sources)


def _watch(path: Path, pid: int, seconds: float) -> tuple[list[float], float]:
    """Every table's lag at even intervals, as `status` would give it, and the runner's share of a core."""
    file, lags = StatusFile(path), []
    started, cpu = time.monotonic(), cpu_seconds(pid)
    while time.monotonic() - started < seconds:
        notice = file.read()
        assert notice and notice.tables, "The runner is not running. See runner.log."
        lags += [time.time() - table.data_time for table in notice.tables if table.data_time]
        time.sleep(_SAMPLE_SECONDS)
    return lags, (cpu_seconds(pid) - cpu) / (time.monotonic() - started)


def _check(path: Path, started: float, ended: float) -> None:
    with duckdb.connect(path) as connection:
        tables = DynamicTables(connection)
        history = [result for result in tables.history(limit=10**6) if started <= result.started_at <= ended]
        print(f"Refreshes beside the writer: {dict(Counter(result.action for result in history))}")
        print(f"  lag at the end of each, which is its peak: {spread([r.lag_seconds or 0 for r in history])}")
        tables.refresh()
        checks = [tables.verify(name) for name in tables.records()]
    print(f"{sum(map(bool, checks))} of {len(checks)} tables equal their query.")
    if not all(checks):
        sys.exit(1)
