"""Writers on threads, beside rounds and deploys. `SEEDS=100` runs it for longer."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from served.harness import Served
from support import actions, assert_equals_query, rows

MODELS = {
    "totals": "select g, sum(v) as v, count(*) as n from t group by g",
    "texts": "select k, s from t where v % 2 = 0",
    "copy": "from t",
}
WRITES = [
    "insert or replace into t values ({k}, {g}, {v}, 'r'), ({k} + 1, {g}, 0, 's')",
    "insert into t select {k} + i, i, {v}, 'u' from range(3) r(i) on conflict (k) do update set v = t.v + 1",
    "update t set v = v + {v} where k between {k} and {k} + 5",
    "update t set s = 's{v}' where k = {k}",
    "update t set g = {g} where k in (select k from t order by v, k limit 2)",
    "delete from t where k between {k} and {k} + 2",
    "delete from t where k = {k} and random() < 0.5",
    "merge into t using (select {k} as k) using (k) when matched then update set g = {g} "
    "when not matched then insert values ({k}, 0, 0, 'm')",
]


def write(client, seed, stop):
    draw = random.Random(seed)
    while not stop.is_set():
        values = ({"k": draw.randrange(60), "g": draw.randrange(5), "v": draw.randrange(99)} for _ in range(3))
        statements = [draw.choice(WRITES).format(**each) for each in values]
        try:
            client(f"begin; {'; '.join(statements)}; {draw.choice(['commit'] * 4 + ['rollback'])}")
        except (duckdb.TransactionException, duckdb.ConstraintException) as error:
            assert "_dynamic_tables" not in str(error)
            if "commit" not in str(error).lower():
                client("rollback")


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 2))))
def test_every_round_equals_one_snapshot(tmp_path, seed):
    with duckdb.connect(tmp_path / "w.duckdb") as db, ThreadPoolExecutor() as pool:
        served, stop, seen = Served(db), threading.Event(), set()
        served.run("create table t (k int primary key, g int, v int, s text)")
        served.run("insert into t select i, i % 5, i, 'a' from range(60) r(i)")
        writers = [pool.submit(write, served.client(), f"{seed} {n}", stop) for n in range(1 + seed % 3)]
        try:
            for name, sql in MODELS.items():
                served.tables.create(name, sql, refresh_mode="incremental")
            for _ in range(15):
                seen |= set(actions(served.tables.refresh()).values())
                for name in ("totals", "texts"):
                    assert_equals_query(db, name, MODELS[name].replace("from t", "from copy"))
        finally:
            stop.set()
        for writer in writers:
            writer.result()
        seen |= set(actions(served.tables.refresh()).values())
        assert seen - {"no_change"} == {"incremental"} and rows(db, "from copy limit 1")
        for name, sql in MODELS.items():
            assert_equals_query(db, name, sql)
