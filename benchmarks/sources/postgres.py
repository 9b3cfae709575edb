"""PostgreSQL as a source: rows for each CPU second, the memory for one large transaction, and the lag under pgbench."""

from __future__ import annotations

import argparse
import multiprocessing
import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import duckdb
import psycopg

from benchmarks.process import cpu_seconds, spread
from dynamic_tables import DynamicTables
from dynamic_tables.server.logins import Logins
from integration_tests.postgres_server import PROGRAMS, PostgresDatabase, PostgresServer

ORDERS = """
create table orders (
    id bigint primary key, customer integer, status text, amount numeric(12, 2), placed_at timestamptz, note text
)
"""
INSERT = """
insert into orders
select n, n % 1000, 'open', n % 9973 / 100.0, now() - n * interval '1 second', md5(n::text)
from generate_series({}, {}) n
"""
TOTALS = "select customer, status, count(*) as orders, sum(amount) as amount from public.orders group by 1, 2"
BALANCES = {"accounts": "abalance", "tellers": "tbalance", "branches": "bbalance"}
_WARM_UP_SECONDS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--rows", type=int, default=5_000_000, help="in the largest transaction; 0 skips that part")
    parser.add_argument("--memory-limit", default="500MB", help="DuckDB's")
    parser.add_argument("--seconds", type=float, default=120, help="for which the lag is measured; 0 skips that part")
    parser.add_argument("--rate", type=int, default=500, help="pgbench's transactions a second")
    options = parser.parse_args()
    if not PROGRAMS:
        parser.error("PostgreSQL is not installed")
    with PostgresServer(max_wal_size="4GB") as server, tempfile.TemporaryDirectory() as folder:
        if options.rows:
            throughput(server.database(), Path(folder, "orders.duckdb"), options.rows, options.memory_limit)
        if options.seconds:
            lag(server.database(), Path(folder, "bank.duckdb"), options.seconds, options.rate)


def throughput(pg: PostgresDatabase, path: Path, rows: int, memory_limit: str) -> None:
    """Each refresh has a process of its own, whose CPU time and peak memory are all counted."""
    fifth = rows // 5
    one_by_one = f"""
        do $$ begin for n in 1..{fifth // 5} loop
            update orders set amount = amount + 1 where id = n * 7919::bigint % {fifth} + 1; commit;
        end loop; end $$"""
    steps = [
        ("the first snapshot", fifth, f"{ORDERS}; {INSERT.format(1, fifth)}"),
        ("one-row transactions", fifth // 5, one_by_one),
        ("one UPDATE", fifth, "update orders set status = 'paid'"),
        ("one INSERT", rows - fifth, INSERT.format(fifth + 1, rows)),
        ("one UPDATE", rows, "update orders set amount = amount + 1"),
        ("one DELETE", fifth, "delete from orders where id % 5 = 0"),
    ]
    print("| change | rows | seconds | rows for each CPU second | peak memory |\n|---|---|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for place, (label, count, statement) in enumerate(steps):
            pg.sql(statement)
            seconds, cpu, peak, totals = pool.apply(_refresh, (path, pg.location, memory_limit, not place))
            assert sorted(totals) == sorted(pg.sql(TOTALS)), "The table differs from PostgreSQL's answer."
            print(f"| {label} | {count:,} | {seconds:.1f} | {count / cpu:,.0f} | {peak / 1e6:,.0f} MB |", flush=True)
    with duckdb.connect(path) as db:
        DynamicTables(db).drop("totals")
    pg.sql("drop table orders")
    pg.sql("checkpoint")


def _refresh(path: Path, location: str, memory_limit: str, is_first: bool) -> tuple[float, float, int, list[tuple]]:
    with duckdb.connect(path, config={"memory_limit": memory_limit}) as db:
        tables, started, cpu = DynamicTables(db), time.monotonic(), time.process_time()
        if is_first:
            tables.configure_source("public.orders", format="postgres", location=location)
            tables.create("totals", TOTALS, refresh_mode="incremental")
        else:
            assert [result.action for result in tables.refresh()] == ["incremental"]
        seconds, cpu = time.monotonic() - started, time.process_time() - cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        return seconds, cpu, peak, db.execute("from totals").fetchall()


def lag(pg: PostgresDatabase, path: Path, seconds: float, rate: int) -> None:
    """From just before a commit there, until a client of our server reads it."""
    assert pg.pgbench("--initialize", "--scale=10").wait() == 0
    pg.sql("create table beats (n integer primary key); insert into beats values (0)")
    totals = [f"(select sum({column}) from public.pgbench_{name}) as {name}" for name, column in BALANCES.items()]
    with duckdb.connect(path) as db:
        tables = DynamicTables(db)
        for name in ("beats", *(f"pgbench_{name}" for name in BALANCES)):
            tables.configure_source(f"public.{name}", format="postgres", location=pg.location)
        tables.create("balances", f"select n, {', '.join(totals)} from public.beats", target_lag="1 second")
    Logins.beside(path).add("admin", "benchmark")
    command = [sys.executable, "-m", "dynamic_tables.cli", "run", "--database", str(path), "--serve", "0"]
    log = path.with_name("runner.log")
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as runner:
        bench = pg.pgbench("--no-vacuum", "--client=4", f"--rate={rate}", "--time=1000000")
        try:
            time.sleep(_WARM_UP_SECONDS)
            port = re.findall(r" -p (\d+)", log.read_text())[0]
            cpu, commits = cpu_seconds(runner.pid), _commits(pg)
            with psycopg.connect(f"postgresql://admin@127.0.0.1:{port}/bank", password="benchmark") as client:
                client.autocommit = True
                lags = _lags(pg, client, seconds)
            cpu, commits = cpu_seconds(runner.pid) - cpu, _commits(pg) - commits
        finally:
            for process in (bench, runner):
                process.terminate()
                process.wait()
    print(
        f"\nUnder pgbench at {commits / seconds:,.0f} transactions a second, for {seconds:g} s, with a 1 s target lag:"
    )
    print(f"  {len(lags):,} commits were visible after {spread(lags)}")
    print(f"  our process took {cpu / seconds:.0%} of a core")


def _commits(pg: PostgresDatabase) -> int:
    return pg.sql("select count(*) from pgbench_history")[0][0]


def _lags(pg: PostgresDatabase, client: psycopg.Connection, seconds: float) -> list[float]:
    sent: list[float] = []

    def beat() -> None:
        deadline = time.monotonic() + seconds
        with pg.connect() as connection:
            while time.monotonic() < deadline:
                sent.append(time.monotonic())
                connection.cursor().execute("update beats set n = n + 1")
                connection.commit()
                time.sleep(0.03)

    writer, lags = threading.Thread(target=beat), []
    writer.start()
    while writer.is_alive() or len(lags) < len(sent):
        ((shown, *balances),) = client.execute("from balances").fetchall()
        assert len(set(balances)) == 1, "The balances do not add up."
        lags += [time.monotonic() - at for at in sent[len(lags) : shown]]
        time.sleep(0.03)
    return lags


if __name__ == "__main__":
    main()
