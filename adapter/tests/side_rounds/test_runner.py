"""A real runner keeps a quick table fresh for as long as a slow one's refresh lasts."""

import threading

import pytest

from dynamic_tables.refresh import slow_tables
from dynamic_tables.refresh.access import reading
from dynamic_tables.refresh.side_round import SideRound
from runner.harness import PATIENCE, eventually
from support import assert_equals_query, rows

EAGER = {"target_lag": "1 second", "refresh_mode": "incremental"}
SLOW = "select sum(gate(n)) as total from t"


@pytest.fixture(autouse=True)
def quick(db, tables):
    db.execute("create table t as select 1::bigint as n")
    tables.create("quick", "select count(*) as n from t", **EAGER)


def keeps_up(db, tables):
    with db.cursor() as cursor:
        cursor.execute("insert into t values (1)")
        eventually(lambda: rows(cursor, "from quick") == rows(cursor, "select count(*) from t"))
    assert next(each.action for each in tables.history("quick") if each.action != "no_change") == "incremental"


@pytest.mark.parametrize(
    ("cause", "serve"), [("deploy", 0), ("first build", None), ("change", 0), ("full refresh", None)]
)
def test_a_slow_table_makes_no_other_late(db, tables, gate, cause, serve):
    if cause in ("change", "full refresh"):
        tables.create("slow", SLOW, **EAGER)
    work = {
        "deploy": lambda: tables.create("slow", SLOW, **EAGER),
        "first build": lambda: tables.create("slow", SLOW, initialize="on_schedule", **EAGER),
        "change": lambda: db.cursor().execute("update t set n = 5"),
        "full refresh": lambda: tables.refresh("slow", full=True),
    }[cause]
    reported = []
    with tables.runner(serve=serve, on_refresh=reported.append):
        with gate.holding(work):
            keeps_up(db, tables)
        eventually(lambda: rows(db, "from slow") == rows(db, SLOW))
    assert ("main.slow", "incremental") in [(result.table, result.action) for result in reported]
    assert_equals_query(db, "slow", SLOW)


def test_a_query_that_turns_out_slow_is_interrupted_and_cancelled_by_itself(db, tables, monkeypatch):
    db.execute("create table sizes as select 1::bigint as size")
    tables.create("endless", "select sum(hash(i)) as h from sizes, range(size) r(i)", **EAGER)
    db.execute("update sizes set size = 1e15")
    is_beside, refresh = threading.Event(), SideRound.refresh
    monkeypatch.setattr(SideRound, "refresh", lambda *arguments: is_beside.set() or refresh(*arguments))
    monkeypatch.setattr("dynamic_tables.service._GRACE_SECONDS", 0)
    with tables.runner():
        assert is_beside.wait(PATIENCE)
        keeps_up(db, tables)
    assert [result.action for result in tables.history("endless")] == ["full"]


def test_a_dependent_in_another_database_joins_the_side_round(db, tables, gate):
    db.execute("attach ':memory:' as other")
    tables.create("slow", SLOW, **EAGER)
    tables.create("other.main.below", "select total from memory.main.slow", **EAGER)
    db.execute("insert into t values (2)")
    with tables.runner():
        eventually(lambda: rows(db, "from other.main.below") == [(3,)])
    assert "incremental" in [result.action for result in tables.history("other.main.below")]


def test_a_table_is_expected_to_be_as_slow_as_it_was_in_that_way(tables):
    record = tables.records()[tables.qualify("quick")]
    record.progress.costs.rebuild, record.progress.costs.merges = (1, 60.0), [[0.1, 0.02]]
    assert [slow_tables.expected_seconds(record, is_full) for is_full in (False, True)] == [0.02, 60.0]


def test_a_table_may_take_any_time_if_only_its_dependents_have_a_lag(tables):
    tables.create("below", "select n from quick", target_lag="1 minute")
    with reading(tables.engine, "memory") as (_, catalog):
        patience = slow_tables.Patience(catalog, {})
    assert [patience.seconds(tables.qualify(name)) for name in ("quick", "below")] == [None, 0.25]
