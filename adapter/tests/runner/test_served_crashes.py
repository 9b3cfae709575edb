"""For the long proof: SERVER_KILLS=200 pytest -s adapter/tests/runner/test_served_crashes.py"""

import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg

from runner.harness import eventually
from runner.ledger import CHANGE, MODELS, SOURCES

KILLS = int(os.environ.get("SERVER_KILLS", "4"))
# What a reader can check by itself, since one round writes every table from one snapshot.
ONE_ROUND = """select
    (select sum(amount) from sales), (select sum(amount) from by_customer), (select sum(amount) from by_region),
    (select sum(amount) from ranked), (select sum(amount) from diamond), (select n from sold)"""


def write_versions(server, acknowledged):
    with server.client(autocommit=False) as client:
        (version,) = client.execute("select coalesce(max(version), 0) from versions").fetchone()
        while True:
            version += 1
            client.execute(f"{CHANGE.format(version=version)} insert into versions values ({version})")
            client.commit()
            acknowledged["versions"] = version
            time.sleep(0.02)


def count_up(server, acknowledged):
    with server.client() as client:
        while True:
            upsert = "insert into counter values (1, 1) on conflict do update set n = counter.n + 1 returning n"
            (acknowledged["counter"],) = client.execute(upsert).fetchone()
            time.sleep(0.02)


def read(server, acknowledged):
    with server.client() as client:
        while True:
            assert len(set(client.execute(ONE_ROUND).fetchone())) == 1
            acknowledged["reads"] += 1
            time.sleep(0.01)


def until_killed(work, *arguments):
    with suppress(psycopg.OperationalError):
        try:
            work(*arguments)
        except psycopg.OperationalError as error:
            assert error.sqlstate is None, error
            raise


def test_kill_9_beside_writers_and_readers(site):
    site.sql(f"drop table orders; {SOURCES} create table versions (version int)")
    site.sql("create table counter (id int primary key, n int)")
    models = MODELS | {"sold": "select sum(amount) as n from orders", "counted": "select sum(n) as n from counter"}
    with site.tables() as tables:
        for name, sql in models.items():
            tables.create(name, sql, refresh_mode="incremental")
        # The only table with a lag reads all others, so that each round holds them all.
        tables.create("last", f"{ONE_ROUND}, (from counted)", target_lag="1 second", refresh_mode="incremental")
    started, acknowledged = time.time(), Counter()
    for kill in range(KILLS + 1):
        server = site.serve()
        with server.client() as client:
            stored = "select (select count(*) from versions), coalesce((select n from counter), 0)"
            versions, counter = client.execute(stored).fetchone()
        # One more may have been committed whose answer was lost.
        assert versions - acknowledged["versions"] in (0, 1) and counter - acknowledged["counter"] in (0, 1)
        acknowledged["versions"], acknowledged["counter"] = versions, counter
        if kill == KILLS:
            break
        with ThreadPoolExecutor() as pool:
            works = [pool.submit(until_killed, w, server, acknowledged) for w in (write_versions, count_up, read, read)]
            eventually(lambda before=versions, w=works: acknowledged["versions"] > before or w[0].done())
            time.sleep(random.uniform(0, 2))
            server.kill()
            server.wait()
            for work in works:
                work.result()
    assert all(each["ok"] for each in site.json("verify", "--refresh"))
    history = [each for each in site.json("history", "--limit", "1000000") if each["started_at"] > started]
    assert {each["action"] for each in history} - {"no_change"} == {"incremental"} and acknowledged["reads"]
    print(f"{KILLS} kills beside {dict(acknowledged)}")
