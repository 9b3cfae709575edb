"""With the runner and the server. For the long proof: POSTGRES_KILLS=200 pytest -s adapter/tests/postgres -k pgbench"""

import os
import random
import threading
import time
from collections import Counter

import psycopg
import pytest

from dynamic_tables.engines.duckdb.capture.mirrors.postgres.connection import SETTINGS
from postgres.harness import ORDERS, REFUNDS, Shop
from runner.harness import Site, eventually, fetch
from side_rounds.harness import Gate, beside_a_runner
from support import rows

KILLS = int(os.environ.get("POSTGRES_KILLS", "4"))
BALANCES = {"accounts": "abalance", "tellers": "tbalance", "branches": "bbalance", "history": "delta"}
TOTALS = " union all ".join(
    f"select '{name}' as name, coalesce(sum({column}), 0) as total, count(*) as n from public.pgbench_{name}"
    for name, column in BALANCES.items()
)


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "shop.duckdb") as site:
        yield site


@pytest.mark.parametrize("serves", [False, True])
def test_an_idle_runner_sees_the_sources_commits(site, pg, serves):
    pg.sql(ORDERS)
    with site.tables() as tables:
        tables.configure_source("public.orders", format="postgres", location=pg.location)
        tables.create("total", "select sum(amount) from public.orders", target_lag="1 second")
    runner = (site.serve if serves else site.start)("--listen", "0")
    for total in (3, 6):
        idle_until = time.time() + 1
        eventually(lambda at=idle_until: (status := site.status_of("total")) and status.data_time > at)
        pg.sql(f"update orders set amount = {total // 3}")
        written_at = time.time()
        eventually(lambda at=written_at: site.status_of("total").data_time > at)
        if serves:
            with runner.client() as client:
                assert client.execute("from total").fetchall() == [(total,)]
        else:
            assert site.sql("from total") == [(total,)]
    (slot,) = pg.slots()
    assert f'dynamic_slot_wal_bytes{{slot="{slot}"}} ' in fetch(runner.url + "metrics").read().decode()
    assert site.json("status")[0]["replication_slots"][0]["name"] == slot
    assert f"The slot {slot} holds " in site.command("status").stdout


def test_a_client_cannot_write_to_a_mirror(site, pg):
    pg.sql(ORDERS)
    with site.tables() as tables:
        tables.configure_source("public.orders", format="postgres", location=pg.location)
    with site.serve().client() as client:
        client.autocommit = True
        for write in ("update public.orders set amount = 0", "insert into public.orders values (9, '', 9)"):
            with pytest.raises(psycopg.errors.WrongObjectType, match="public.orders is a copy"):
                client.execute(write)
        client.execute("create table orders as from public.orders; delete from orders")
        assert client.execute("select sum(amount) from public.orders").fetchall() == [(35,)]


def test_status_shows_a_slot_that_no_dynamic_table_reads(site, pg):
    pg.sql(ORDERS)
    with site.tables() as tables:
        tables.configure_source("public.orders", format="postgres", location=pg.location)
    (slot,) = pg.slots()
    assert f"The slot {slot} holds " in site.command("status").stdout
    with site.tables() as tables:
        tables.create("other", "select 1 as n")
    assert site.json("status")[0]["replication_slots"][0]["name"] == slot


def test_the_runner_outlasts_a_source_that_is_down(shop, server, monkeypatch):
    monkeypatch.setattr("dynamic_tables.scheduler.retries.FIRST_PAUSE", 0.01)
    shop.follow("orders", ddl=ORDERS)
    shop.tables.create("orders_copy", "select * from public.orders", target_lag="1 second")
    with shop.tables.runner():
        server.crash()
        try:
            eventually(lambda: sum(each.action == "failed" for each in shop.tables.history()) > 5)
        finally:
            server.start()
        shop.pg.sql("delete from orders")
        eventually(lambda: shop.db.cursor().execute("from orders_copy").fetchall() == [])


def test_the_runner_outlasts_a_transaction_that_holds_up_a_snapshot(shop, monkeypatch):
    monkeypatch.setattr("dynamic_tables.scheduler.retries.FIRST_PAUSE", 0.01)
    monkeypatch.setitem(SETTINGS, "lock_timeout", "100ms")
    shop.follow("orders", ddl=ORDERS + REFUNDS)
    shop.tables.create("orders_copy", "select * from public.orders", target_lag="1 second")
    with shop.pg.connect() as slow:
        slow.cursor().execute("delete from refunds")
        shop.pg.sql("truncate orders")
        with shop.tables.runner():
            eventually(lambda: sum(each.action == "failed" for each in shop.tables.history()) > 5)
            slow.commit()
            eventually(lambda: shop.db.cursor().execute("from orders_copy").fetchall() == [])


def test_balances_add_up_under_pgbench_with_kills_of_both_sides(site, pg, server):
    assert pg.pgbench("--initialize").wait() == 0
    pg.sql("alter table pgbench_history replica identity full")
    with site.connect() as connection:
        shop = Shop(pg, connection)
        for name in BALANCES:
            shop.declare(f"pgbench_{name}")
        shop.tables.create("balances", TOTALS, target_lag="1 second", refresh_mode="incremental")
    stop, seen, snapshots = threading.Event(), [0], server.snapshots()

    def load():
        while not stop.is_set():
            bench = pg.pgbench("--no-vacuum", "--client=3", "--rate=300", "--time=100000")
            while bench.poll() is None and not stop.wait(0.05):
                pass
            bench.kill()
            bench.wait()
            stop.wait(0.1)

    def look(rows):
        """Returns how many transactions it shows."""
        assert len({total for _, total, _ in rows}) == 1, rows
        seen.append(next(count for name, _, count in rows if name == "history"))
        assert seen[-1] >= seen[-2]
        return seen[-1]

    def watch(runner):
        with runner.client() as client:
            before = look(client.execute("from balances").fetchall())
            eventually(lambda: look(client.execute("from balances").fetchall()) > before)
        time.sleep(random.random())

    loader, runner = threading.Thread(target=load), site.serve()
    loader.start()
    try:
        for kill in range(KILLS):
            watch(runner)
            if kill % 2:
                server.crash()
                server.start()
                continue
            if kill % 4:  # In the middle of a round.
                eventually(lambda: pg.sql("select 1 from pg_stat_activity where application_name ~ 'dbt'"), 0)
                time.sleep(random.random() / 10)
            runner.kill()
            runner.wait()
            look(site.sql("from balances"))
            runner = site.start("--serve", "0")
        watch(runner)
        assert server.snapshots() == snapshots > 0, "A new snapshot would hide a change that was lost."
        assert site.json("verify")[0]["ok"]
    finally:
        stop.set()
        loader.join()
    runner.stop()
    eventually(lambda: not pg.sql("select 1 from pg_stat_activity where application_name = 'pgbench'"))
    with site.tables() as tables:
        tables.refresh()
        actions = Counter(each.action for each in tables.history(limit=10**6))
    assert sorted(site.sql("from balances")) == sorted(pg.sql(TOTALS))
    accounts = "select aid, abalance from public.pgbench_accounts where abalance <> 0 order by aid"
    assert site.sql(accounts) == pg.sql(accounts)
    assert actions["full"] <= 1 < actions["incremental"]
    print(f"{KILLS} kills beside {seen[-1]:,} transactions; {len(seen):,} reads added up; refreshes: {dict(actions)}")


def test_the_slot_moves_on_while_a_slow_table_is_built_from_its_mirror(shop):
    gate, sql = Gate(shop.db), "select sum(gate(amount)) as amount from public.orders"
    shop.follow("orders", ddl=ORDERS)
    with beside_a_runner(shop.tables):
        with gate.holding(lambda: shop.tables.create("slow", sql, refresh_mode="incremental")):
            shop.pg.sql("update orders set amount = 100 where id = 1")
            assert shop.refresh("orders_copy") == {"orders_copy": "incremental"}
            shop.tables.drop("orders_copy")
        shop.pg.sql("delete from orders where id = 2")
        assert shop.refresh() == {"slow": "incremental"}
    assert rows(shop.db, "from slow") == [(105,)]
