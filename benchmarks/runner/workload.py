"""Five layers of dynamic tables, and a writer whose every commit can change all of them."""

from __future__ import annotations

import time
from pathlib import Path

import duckdb
import psycopg

from dynamic_tables import DynamicTables

LAYERS = 5
SOURCES = 4
CHANGES_PER_KIND = 200
SLOW_TABLE = "main.slow"
_CUSTOMERS = 1000
_TRIAL_COPIES = 5000
_EVENT = f"id, hash(id) % {_CUSTOMERS} AS customer, hash(id, 1) % 10 AS kind, (hash(id, 2) % 500)::INTEGER AS amount"


def build(path: Path, width: int, rows: int, **config: str) -> None:
    with duckdb.connect(path) as connection:
        load(connection, width, rows)
        tables = DynamicTables(connection)
        for name, sql in models(width).items():
            tables.create(name, sql, **config)


def add_slow_table(path: Path, seconds: float) -> None:
    """One that shares a source with the others, takes about that long to rebuild, and is always due."""
    query = "SELECT kind, sum(hash(id, n) % 100) AS total FROM events_0, range({}) t(n) GROUP BY kind"
    with duckdb.connect(path) as connection:
        started = time.perf_counter()
        connection.execute(query.format(_TRIAL_COPIES)).fetchall()
        sql = query.format(round(_TRIAL_COPIES * seconds / (time.perf_counter() - started)))
        DynamicTables(connection).create(SLOW_TABLE, sql, refresh_mode="full", target_lag=f"{seconds:.0f} seconds")


def load(connection: duckdb.DuckDBPyConnection, width: int, rows: int) -> None:
    connection.execute(f"CREATE TABLE customers AS SELECT id, id % 25 AS region FROM range({_CUSTOMERS}) t(id)")
    for source in range(min(SOURCES, width)):
        connection.execute(f"CREATE TABLE events_{source} AS SELECT {_EVENT} FROM range({rows}) t(id)")


def models(width: int) -> dict[str, str]:
    """A filter, a join to a dimension, an aggregate, a join of two aggregates, and a roll-up."""
    layers = {
        "ods": "SELECT id, customer, amount FROM events_{source} WHERE kind = {kind}",
        "dwd": "SELECT o.id, o.customer, c.region, o.amount FROM ods_{n} o JOIN customers c ON c.id = o.customer",
        "dws": "SELECT customer, region, count(*) AS events, sum(amount) AS amount FROM dwd_{n} GROUP BY ALL",
        "mart": "SELECT customer, a.region, a.amount - b.amount gap FROM dws_{n} a JOIN dws_{next} b USING (customer)",
        "ads": "SELECT region, count(*) AS customers, sum(gap) AS gap FROM mart_{n} GROUP BY region",
    }
    if width == 1:
        layers["mart"] = "SELECT customer, region, amount - events AS gap FROM dws_0"
    return {
        f"{layer}_{n}": sql.format(n=n, next=(n + 1) % width, source=n % SOURCES, kind=n // SOURCES % 10)
        for layer, sql in layers.items()
        for n in range(width)
    }


def write(connection: duckdb.DuckDBPyConnection | psycopg.Connection, sources: int) -> None:
    """One transaction of inserts, updates and deletes in each source, which keeps its size."""
    count = CHANGES_PER_KIND
    connection.execute("BEGIN")
    for source in range(sources):
        table = f"events_{source}"
        ((oldest, newest),) = connection.execute(f"SELECT min(id), max(id) FROM {table}").fetchall()
        connection.execute(f"INSERT INTO {table} SELECT {_EVENT} FROM range({newest + 1}, {newest + 1 + count}) t(id)")
        connection.execute(f"UPDATE {table} SET amount = amount + 1 WHERE id > {newest - count} AND id <= {newest}")
        connection.execute(f"DELETE FROM {table} WHERE id < {oldest + count}")
    connection.execute("COMMIT")
