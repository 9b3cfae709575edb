"""A fresh copy of the TPC-H database on disk, and a stopwatch for work on it."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from dynamic_tables.engines.session import INTERNAL_SCHEMA
from integration_tests import tpch
from integration_tests.tpch.data import CACHE


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    checkpoint_seconds: float
    """The part of `seconds` that the closing checkpoint took."""
    peak_bytes: int | None
    """Of the whole process, with the blocks that DuckDB has cached. Linux only."""


@contextmanager
def warehouse(scale: float, memory_limit: str | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    with tempfile.TemporaryDirectory(dir=loaded(scale).parent) as folder:
        path = shutil.copy(loaded(scale), Path(folder, "warehouse.duckdb"))
        with open(path, "r+b") as copy:
            os.fsync(copy.fileno())  # Or the first commit would pay for writing the copy.
        with duckdb.connect(path, config={"memory_limit": memory_limit} if memory_limit else {}) as connection:
            connection.execute("set enable_progress_bar = false")
            yield connection


def loaded(scale: float) -> Path:
    path = CACHE / f"tpch-sf{scale:g}.duckdb"
    if not path.exists():
        data, partial = tpch.generate(scale), path.with_suffix(".duckdb.partial")
        with duckdb.connect(partial) as connection:
            tpch.load(connection, data)
        partial.rename(path)
    return path


def timed(connection: duckdb.DuckDBPyConnection, work: Callable[[], object], checkpoint: bool = True) -> Timing:
    """Times the work and a checkpoint after it, so that nobody leaves writing for the next to pay."""
    has_peak = _reset_peak()
    started, cpu_started = time.perf_counter(), time.process_time()
    work()
    worked = time.perf_counter()
    if checkpoint:
        connection.execute("checkpoint")
    ended, cpu_ended = time.perf_counter(), time.process_time()
    return Timing(ended - started, cpu_ended - cpu_started, ended - worked, _peak() if has_peak else None)


def state_bytes(connection: duckdb.DuckDBPyConnection) -> int:
    """On disk, of states, logs and before-images."""
    internal = f"schema_name = '{INTERNAL_SCHEMA}' and regexp_matches(table_name, '^(state|source)_')"
    held = "select unnest([block_id] || additional_block_ids) from pragma_storage_info(?) where block_id >= 0"
    blocks = set()
    for (name,) in connection.execute(f"select table_name from duckdb_tables() where {internal}").fetchall():
        blocks.update(connection.execute(held, [f"{INTERNAL_SCHEMA}.{name}"]).fetchall())
    return len(blocks) * connection.execute("select block_size from pragma_database_size()").fetchall()[0][0]


def _reset_peak() -> bool:
    try:
        return bool(Path("/proc/self/clear_refs").write_text("5"))
    except OSError:
        return False


def _peak() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024
