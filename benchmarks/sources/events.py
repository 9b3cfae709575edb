"""The rows, the model and the timing that every source in this benchmark shares."""

import statistics
import time
from collections.abc import Callable

import duckdb

from dynamic_tables import DynamicTables

MODEL = "select country, kind, count(*) as events, sum(cents) as cents from {} group by country, kind"
REPEATS = 5


def events(first: int, count: int) -> str:
    return f"""
        select range as id, (hash(range) % 1000000)::bigint as user_id, 'country ' || hash(range, 1) % 50 as country,
          ['view', 'click', 'buy'][range % 3 + 1] as kind, (hash(range, 2) % 10000)::bigint as cents,
          timestamp '2024-01-01' + to_seconds(range) as happened_at
        from range({first}, {first + count})"""


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def refresh_after(tables: DynamicTables, change: Callable[[int], object], repeats: int = REPEATS) -> float:
    """The median time of a whole refresh, with its commit. Each must be incremental, and the result right."""
    times = []
    for turn in range(repeats):
        change(turn)
        started = time.perf_counter()
        (result,) = tables.refresh()
        times.append(time.perf_counter() - started)
        if result.action != "incremental":
            raise SystemExit(f"expected an incremental refresh, and got {result.action}: {result.reason}")
    return statistics.median(times)


def rebuild(db: duckdb.DuckDBPyConnection, relation: str, open_it: Callable[[], object] = lambda: None) -> float:
    """The best of two runs of the model as a plain table, whose rows the dynamic table must equal."""

    def run() -> None:
        open_it()
        db.execute(f"create or replace table rebuilt as {MODEL.format(relation)}")

    best = min(seconds(run) for _ in range(2))
    if db.execute("from rebuilt order by all").fetchall() != db.execute("from totals order by all").fetchall():
        raise SystemExit("the dynamic table differs from its rebuild")
    return best


def stored_bytes(db: duckdb.DuckDBPyConnection) -> int:
    db.execute("checkpoint")
    return db.execute("select used_blocks * block_size from pragma_database_size()").fetchall()[0][0]


def ms(duration: float) -> str:
    return f"{duration * 1000:,.{1 if duration < 0.01 else 0}f} ms"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
