"""Thousands of rounds without a pause, each with a write before it, and each giving the file back."""

from __future__ import annotations

import os
import sys
import time
from collections import Counter
from pathlib import Path

import duckdb

from benchmarks.runner import workload
from dynamic_tables import DynamicTables
from dynamic_tables.engines.duckdb.shared_file import SharedFile
from dynamic_tables.engines.duckdb.write_detector import FileWriteDetector
from dynamic_tables.runner.loop import Runner
from dynamic_tables.runner.timelines import Timelines
from dynamic_tables.scheduler.eligibility import Eligibility
from dynamic_tables.scheduler.schedule import Agenda, Schedule

_ROW = "{:>7}{:>11}{:>9}{:>10}{:>12}{:>14}{:>13}"
_REPORTS = 20


class _AlwaysDue(Schedule):
    def agenda(self, eligibility: Eligibility, now: float) -> Agenda:
        return Agenda(eligibility, self.round_times, dict.fromkeys(eligibility.graph.records, 0.0), {}, frozenset())


class _WrittenBeforeEachRound(FileWriteDetector):
    def is_unwritten(self) -> bool:
        return False


def measure(path: Path, sources: int, rounds: int) -> None:
    def connect(_: bool) -> duckdb.DuckDBPyConnection:
        connection = duckdb.connect(path)
        workload.write(connection, sources)
        return connection

    actions: Counter[str] = Counter()
    database = SharedFile(connect, path.name, path)
    database.write_detector = _WrittenBeforeEachRound(is_only_writer=True)
    runner = Runner(
        database, timelines=Timelines(), schedule=_AlwaysDue(), on_refresh=lambda r: actions.update([r.action])
    )
    print(_ROW.format("rounds", "memory MB", "file MB", "log rows", "state rows", "history rows", "CPU ms each"))
    step = max(rounds // _REPORTS, 1)
    for done in range(step, rounds + 1, step):
        cpu, largest = time.process_time(), 0
        for _ in range(step):
            runner.turn()
            largest = max(largest, path.stat().st_size)
        each = (time.process_time() - cpu) / step
        sizes = f"{_resident_bytes() / 1e6:.0f}", f"{largest / 1e6:.1f}", *_internal_rows(path)
        print(_ROW.format(done, *sizes, f"{each * 1000:.0f}"), flush=True)
    with duckdb.connect(path) as connection:
        tables = DynamicTables(connection)
        checks = [tables.verify(name) for name in tables.records()]
    print(f"Refreshes: {dict(actions)}. {sum(map(bool, checks))} of {len(checks)} tables equal their query.")
    if not all(checks):
        sys.exit(1)


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _internal_rows(path: Path) -> tuple[int, int, int]:
    """Of the change logs, of the states and before-images, and of the history."""
    with duckdb.connect(path, read_only=True) as connection:
        found = connection.execute("SELECT table_name FROM duckdb_tables() WHERE schema_name = '_dynamic_tables'")
        rows = {name: len(connection.table(f"_dynamic_tables.{name}")) for (name,) in found.fetchall()}
    logs = sum(count for name, count in rows.items() if name.endswith("_log"))
    states = sum(count for name, count in rows.items() if name.startswith(("state_", "source_"))) - logs
    return logs, states, rows["refreshes"]
