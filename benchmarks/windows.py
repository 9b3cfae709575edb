"""A table of events that only grows, under windows without PARTITION BY."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.contenders import Dynamic, Table, check
from benchmarks.race import Result
from benchmarks.warehouse import state_bytes, timed

ROWS_PER_SCALE = 500_000
APPENDED_SHARE = 0.001
CALLS = {"row_number": "row_number() over (order by id)", "running_total": "sum(amount) over (order by happened_at)"}
_EVENTS = """
select n as id, timestamp '2020-01-01' + to_seconds(n * 10) as happened_at, n % 50000 as customer,
    (hash(n) % 100000 / 100)::decimal(9, 2) as amount
from range({}, {}) r(n)"""


def appends(scale: float, repeats: int) -> Iterator[Result]:
    for name, call in CALLS.items():
        with tempfile.TemporaryDirectory() as folder, duckdb.connect(Path(folder, "events.duckdb")) as connection:
            connection.execute("set enable_progress_bar = false")
            models = {name: f"select *, {call} as result from main.events"}
            yield _race(connection, models, Result("windows", name, scale), repeats)


def _race(connection: duckdb.DuckDBPyConnection, models: dict[str, str], result: Result, repeats: int) -> Result:
    rows = int(result.scale * ROWS_PER_SCALE)
    step = max(int(rows * APPENDED_SHARE), 1)
    connection.execute(f"create table events as {_EVENTS.format(0, rows)}")
    dynamic, rival = Dynamic(connection, models), Table(connection, models)
    dynamic.build()
    for first in range(rows, rows + repeats * step, step):
        append = f"insert into events {_EVENTS.format(first, first + step)}"
        result.writer.append(timed(connection, partial(connection.execute, append)))
        result.dynamic.append(timed(connection, dynamic.refresh))
        result.rival.append(timed(connection, rival.refresh))
        check(connection, dynamic)
    result.actions = {name: dict(counts) for name, counts in dynamic.actions.items()}
    result.state_bytes = state_bytes(connection)
    return result
