"""Plain dbt, with its usual profile, while a server holds the file."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from runner.harness import Site, eventually

ORDERS = "{{ source('raw', 'orders') }}"
PANDAS = """
def model(dbt, session):
    totals = dbt.ref("totals").df()
    session.execute("create table if not exists audit as select count(*) as n from raw.orders")
    return session.sql("select sum(amount)::hugeint * 1e30::hugeint as big, (from audit) as n from totals")
"""
INCREMENTAL = """
def model(dbt, session):
    dbt.config(materialized="incremental")
    orders = dbt.source("raw", "orders")
    if dbt.is_incremental:
        orders = orders.filter(f"id > {session.execute(f'select max(id) from {dbt.this}').fetchall()[0][0]}")
    return orders.df()
"""
SNAPSHOT = "{{ config(unique_key='id', strategy='check', check_cols='all') }} select * from " + ORDERS


@pytest.fixture
def site(shop):
    with Site(shop.database, ["--project-dir", str(shop.directory), "--profiles-dir", str(shop.directory)]) as site:
        yield site


def read_until(stop, client):
    reads = 0
    while not stop.wait(0.02):
        reads += len(client.execute("select count(*) from raw.orders").fetchall())
    return reads


def test_every_kind_of_node(shop, site):
    shop.profile(threads=3, settings={"TimeZone": "Asia/Tokyo"})
    shop.write("seeds/rates.csv", "region,rate\neast,2\nwest,3\n")
    shop.write("snapshots/seen.sql", "{% snapshot seen %}" + SNAPSHOT + "{% endsnapshot %}")
    shop.write("models/summary.py", PANDAS)
    shop.write("models/appended.py", INCREMENTAL)
    shop.model("stored", f"from {ORDERS}", "table")
    shop.model("merged", f"from {ORDERS}", "incremental", unique_key="id", incremental_strategy="merge")
    rated = "from {{ ref('merged') }} natural join {{ ref('stored') }} natural join {{ ref('rates') }}"
    shop.model("totals", f"select region, sum(amount * rate) as amount {rated} group by region")
    hook = "create index if not exists by_zone on {{ this }} (zone)"
    live = f"select current_setting('TimeZone') as zone, count(*) as n from {ORDERS}"
    shop.model("live", live, target_lag="1 second", persist_docs={"relation": True}, post_hook=hook)
    described = {"name": "live", "description": "Now.", "columns": [{"name": "zone", "data_tests": ["unique"]}]}
    shop.write("models/models.yml", {"models": [described]})
    server, stop = site.serve(), threading.Event()
    with server.client() as reader, server.client() as client, ThreadPoolExecutor() as pool:
        reads = pool.submit(read_until, stop, reader)
        try:
            first = shop.dbt("build")
            assert first.actions == {"totals": "full", "live": "full"} and "totals is only as fresh as" in first.log
            client.execute(
                "insert into raw.orders values (5, 'west', 1); update raw.orders set amount = 0 where id = 1"
            )
            eventually(lambda: client.execute("from live").fetchall() == [("Asia/Tokyo", 5)])
            shop.write("seeds/rates.csv", "region,rate\neast,2\nwest,10\n")
            assert shop.dbt("build").actions == {"totals": "incremental", "live": "no_change"}
            shop.dbt("docs", "generate")
        finally:
            stop.set()
        assert reads.result() > 0
        assert client.execute("from totals order by 1").fetchall() == [("east", 40), ("west", 60)]
        assert client.execute("select big::text, n from summary").fetchall() == [(f"{100 * int(1e30)}", 4)]
        counts = client.execute("select (select count(*) from appended), (select count(*) from seen)").fetchall()
        assert counts == [(5, 6)]
    catalog = json.loads((shop.directory / "target" / "catalog.json").read_text())
    assert catalog["nodes"]["model.shop.live"]["metadata"]["comment"] == "Now."
    assert site.json("orphans") == []


def test_errors_and_warnings_reach_dbt_and_it_goes_on_without_the_server(shop, site):
    orders = f"select id, amount from {ORDERS}"
    shop.model("orders", orders, frozen_where="id < 3")
    shop.model("wrong", f"select missing from {ORDERS}")
    shop.model("plain", f"select region::int from {ORDERS}", "table")
    server = site.serve()
    errors = shop.dbt("run", succeeds=False).errors
    assert "main.wrong: Binder Error" in errors["wrong"] and "Conversion Error" in errors["plain"]
    with server.client() as client:
        client.execute("delete from raw.orders where id = 1")
    shop.model("orders", orders.replace("amount", "amount, region"), frozen_where="id < 3")
    assert "They have NULL in region" in shop.dbt("run", "--select", "orders").log
    server.kill()
    server.wait()
    shop.sql("delete from raw.orders where id = 4")
    assert shop.dbt("run", "--select", "orders").actions == {"orders": "incremental"}
    assert shop.rows("orders") == [(1, 10, None), (2, 20, "east"), (3, 5, "west")]


SESSION = """
def model(dbt, session):
    session.execute("create table notes (temp int, word text collate nocase); insert into notes values (1, 'A')")
    session.execute("begin")
    session.execute("delete from notes")
    session.rollback()
    session.execute("set variable word = 'a'")
    session.execute("insert into notes values ($n, getvariable('word'))", {"n": 2})
    session.append("notes", session.sql("select 3, 'b'").df())
    session.execute("update notes set temp = temp * 10")
    session.commit()
    return session.table("notes").filter("word = 'a' or temp > 20")
"""


@pytest.mark.parametrize("is_served", [False, True])
def test_a_python_model_does_the_same_with_its_session(shop, site, is_served):
    shop.write("models/noted.py", SESSION)
    server = site.serve() if is_served else None
    shop.dbt("run")
    assert not server or server.stop() == 0
    assert shop.rows("noted") == [(10, "A"), (20, "a"), (30, "b")]
