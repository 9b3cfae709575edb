import threading
import time

import duckdb
import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from dynamic_tables.runner import rounds
from dynamic_tables.scheduler import retries, schedule
from runner.harness import eventually
from support import rows

EAGER = {"target_lag": "1 second", "refresh_mode": "incremental"}


@pytest.fixture(autouse=True)
def orders(db):
    db.execute("create table orders as select '1' as amount; create table other as select 1 as n")


def shows(db, query, expected):
    eventually(lambda: rows(db, query) == expected)


def status(tables, name):
    return tables.status(name)[0]


def test_a_diamond_never_mixes_two_moments_while_a_thread_writes(db, tables):
    tables.create("counted", "select count(*) as n from orders", target_lag="downstream", refresh_mode="incremental")
    tables.create("summed", "select sum(amount::integer) as n from orders", **EAGER)
    tables.create("quiet", "select n from other", target_lag="1 hour")
    tables.create("both", "select c.n as counted, s.n * q.n as summed from counted c, summed s, quiet q", **EAGER)
    stop, seen = threading.Event(), set()

    def write():
        with db.cursor() as cursor:
            while not stop.wait(0.002):
                cursor.execute("insert into orders values ('1')")

    writer = threading.Thread(target=write)
    with tables.runner():
        writer.start()
        try:
            eventually(lambda: seen.update(rows(db, 'from "both"')) or len(seen) > 4)
        finally:
            stop.set()
            writer.join()
        shows(db, 'select counted from "both"', rows(db, "select count(*) from orders"))
    assert all(counted == summed for counted, summed in seen)
    assert [result.action for result in tables.history("both")][:4] == ["incremental"] * 4


def test_new_tables_are_picked_up_and_filled_on_schedule(db, tables):
    with tables.runner():
        tables.create("copy", "select n from other", initialize="on_schedule", target_lag="1 hour")
        shows(db, "from copy", [(1,)])
        tables.drop("copy")
        tables.create("second", "select n + 1 as n from other", initialize="on_schedule", target_lag="1 hour")
        shows(db, "from second", [(2,)])


def test_five_failures_suspend_a_table_until_it_is_resumed(db, tables, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.01)
    tables.create("parsed", "select amount::integer as amount from orders", **EAGER)
    tables.create("total", "select sum(amount) from parsed", **EAGER)
    tables.create("apart", "select sum(n) from other", **EAGER)
    db.execute("insert into orders values ('two')")
    with tables.runner():
        eventually(lambda: status(tables, "parsed").state == "suspended", pause=0.2)
        assert "'two'" in status(tables, "parsed").last_error
        assert status(tables, "total").waiting_for == "main.parsed"
        db.execute("update orders set amount = '2' where amount = 'two'; insert into other values (1)")
        shows(db, "from apart", [(2,)])
        assert [result.action == "failed" for result in tables.history("parsed", limit=6)] == [True] * 5 + [False]
        tables.resume("parsed")
        shows(db, "from total", [(3,)])


def test_a_failure_counts_once_though_two_rounds_need_the_table(db, tables, monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 60)
    monkeypatch.setattr(schedule, "_SHARE_FOR_OTHERS", -1)
    tables.create("parsed", "select amount::integer as amount from orders")
    for name in ("total", "again"):
        tables.create(name, "select sum(amount) from parsed", initialize="on_schedule", **EAGER)
    db.execute("insert into orders values ('two')")
    with tables.runner() as runner:
        eventually(lambda: status(tables, "parsed").state == "failing" and runner.publisher.status.activity == "idle")
    assert [result.action for result in tables.history("parsed")].count("failed") == 1


def test_lag_counts_from_a_parent_that_is_not_scheduled(db, tables):
    tables.create("manual", "select n from other", scheduler="disable", **EAGER)
    tables.create("child", "select n, amount from manual, orders", **EAGER)
    db.execute("update other set n = 2; update orders set amount = '5'")
    with tables.runner():
        shows(db, "from child", [(1, "5")])
        manual, child = tables.status()
        assert child.lag_seconds == manual.lag_seconds
        tables.refresh("manual")
        shows(db, "from child", [(2, "5")])


def test_a_round_that_fails_as_a_whole_is_put_down_to_one_table(db, tables, monkeypatch):
    for name in "abcd":
        tables.create(name, "select n from other", **EAGER)
    run = rounds.run_rounds

    def run_unless_c(engine, request, on_start):
        if "c" in [name.name for name in request.tables]:
            raise RuntimeError("a fault in the library")
        return run(engine, request, on_start)

    monkeypatch.setattr(rounds, "run_rounds", run_unless_c)
    db.execute("update other set n = 2")
    with tables.runner():
        shows(db, "from a, b, c, d", [(2, 2, 1, 2)])
        assert "a fault in the library" in eventually(lambda: status(tables, "c").last_error)
    assert [status(tables, name).state for name in "abd"] == ["active"] * 3


def test_an_isolated_table_is_refreshed_here_with_a_warning(db, tables, caplog):
    tables.create("copy", "select n from other", computing_resource="isolated", **EAGER)
    db.execute("update other set n = 2")
    with tables.runner():
        shows(db, "from copy", [(2,)])
    assert caplog.text.count("main.copy is isolated, but") == 1


def test_a_callback_that_raises_does_not_stop_refreshes(db, tables):
    tables.create("copy", "select n from other", **EAGER)
    with tables.runner(on_refresh=lambda result: 1 / 0) as runner:
        for n in (2, 3):
            db.execute(f"update other set n = {n}")
            shows(db, "from copy", [(n,)])
            assert runner.publisher.status.problem is None


def test_one_runner_at_a_time(db, tables):
    with tables.runner(), pytest.raises(DynamicTableError, match="already has a runner"):
        DynamicTables(db).runner().start()
    with tables.runner() as runner:
        assert runner.is_running
    assert not runner.is_running


def test_status_answers_while_an_application_keeps_the_file(site):
    with duckdb.connect(site.path) as connection:
        tables = DynamicTables(connection)
        tables.create("total", "select sum(amount) from orders", **EAGER)
        with tables.runner():
            started = time.time()
            eventually(lambda: site.status_of("total") and site.status_of("total").data_time > started)
            (row,) = site.json("status", "total", "--wait", "0")
            assert row["rows"] == 1 and row["lag_seconds"] < time.time() - started
