"""What waits for a side round, and what does not."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from dynamic_tables.config import parse_config
from dynamic_tables.definition import Origin
from dynamic_tables.engines.claims import Claims
from dynamic_tables.errors import Interrupted
from dynamic_tables.refresh.databases import run_rounds
from dynamic_tables.refresh.operations import suspend_failing
from dynamic_tables.refresh.request import Request
from runner.harness import PATIENCE, eventually
from served.harness import Served
from side_rounds.harness import Gate, beside_a_runner
from support import actions, assert_equals_query, internal_tables, rows

MERGING = {"refresh_mode": "incremental"}
SLOW = "select sum(gate(n)) as total from parent"


@pytest.fixture(autouse=True)
def family(db, tables, gate):
    db.execute("create table t as select 1::bigint as n")
    tables.create("parent", "select n from t", **MERGING)
    tables.create("slow", SLOW, **MERGING)
    tables.create("child", "select total from slow", **MERGING)
    tables.create("sibling", "select max(n) as n from parent", **MERGING)
    with beside_a_runner(tables):
        yield


@pytest.fixture
def waits(monkeypatch):
    """The tables that someone has waited for."""
    found, wait_for = [], Claims.wait_for

    def noting(claims, names):
        found.extend(claims.readers.keys() & set(names))
        wait_for(claims, names)

    monkeypatch.setattr(Claims, "wait_for", noting)
    return found


def test_a_shared_parent_goes_on_even_through_a_deploy_and_a_drop(db, tables, gate):
    with gate.holding(lambda: tables.refresh("slow", full=True)):
        db.execute("insert into t values (2)")
        assert actions(tables.refresh("sibling")) == {"parent": "incremental", "sibling": "incremental"}
        tables.create("parent", "select n * 10 as n from t", **MERGING)
        tables.drop("sibling")
    assert rows(db, "from slow") == [(1,)]
    assert actions(tables.refresh("child")) == {"parent": "no_change", "slow": "incremental", "child": "incremental"}
    assert rows(db, "from child") == [(30,)]


@pytest.mark.parametrize(
    "call",
    [
        lambda tables: tables.refresh("child"),
        lambda tables: tables.create("slow", SLOW, target_lag="1 hour"),
        lambda tables: tables.suspend("slow"),
    ],
)
def test_whatever_needs_the_slow_table_waits_without_the_lock(db, tables, gate, waits, call):
    db.execute("insert into t values (2)")
    with ThreadPoolExecutor(1) as thread, gate.holding(lambda: tables.refresh("slow")):
        waiting = thread.submit(call, DynamicTables(db.cursor()))
        eventually(lambda: waits or waiting.done())
        assert actions(tables.refresh("sibling"))["sibling"] == "incremental"
        assert not waiting.done()
    waiting.result()
    tables.refresh()
    assert rows(db, "from slow, child") == [(3, 3)]


@pytest.mark.parametrize("sql", ["checkpoint", "comment on table slow is 'Slow.'"])
def test_a_hook_or_a_checkpoint_waits_for_the_side_round(db, gate, waits, sql):
    served = Served(db)
    served.tables.refresh("slow")
    served.run("insert into t values (2)")
    with ThreadPoolExecutor(1) as thread, gate.holding(lambda: served.tables.refresh("slow")) as refresh:
        statement = thread.submit(served.client(is_owner=True), sql)
        eventually(lambda: waits or statement.done())
        assert not statement.done()
    statement.result()
    assert actions(refresh.result())["slow"] == "incremental"


def test_a_side_round_ends_its_transaction_without_the_lock(db, tables, gate):
    """Behind an application's FORCE CHECKPOINT, the holder of the lock waits for that."""
    db.execute("insert into t values (2)")
    with gate.holding(lambda: tables.refresh("slow")), tables.engine.lock("memory"):
        gate.open()
        eventually(lambda: rows(db, "from slow") == [(3,)])


def test_the_runner_leaves_a_table_free_while_a_command_that_needs_it_waits_for_another(db, tables, gate, waits):
    second, slow = Gate(db, "second_gate"), tables.qualify("slow")
    tables.create("other", "select second_gate(n) as n from t")

    def is_put_off():
        return run_rounds(tables.engine, Request([slow], skip_claimed=True, leaves_slow=True)).put_off == [slow]

    with ThreadPoolExecutor(1) as thread, second.holding(lambda: tables.refresh("other", full=True)):
        with gate.holding(lambda: tables.refresh("slow", full=True)):
            waiting = thread.submit(tables.refresh, "slow", "other")
            eventually(lambda: waits)
        assert not is_put_off()
    waiting.result()
    assert is_put_off()


def test_a_drop_that_is_cancelled_while_it_waits_drops_nothing(db, tables, gate, waits):
    db.execute("insert into t values (2)")
    command = DynamicTables(db.cursor())
    with ThreadPoolExecutor(1) as thread, gate.holding(lambda: tables.refresh("child")):
        dropping = thread.submit(command.drop, "child")
        eventually(lambda: waits)
        command.cancel()
        with pytest.raises(Interrupted):
            dropping.result(PATIENCE)
    assert rows(db, "from child") == [(3,)]


def test_a_parent_cannot_be_dropped_under_a_first_build(tables, gate):
    building = gate.holding(lambda: tables.create("new", "select gate(n) as n from sibling"))
    with building, pytest.raises(DynamicTableError, match=r"is read by main\.new"):
        tables.drop("sibling")


def test_a_backfill_reaches_a_descendant_that_was_being_built(db, tables, gate, waits):
    frozen = {"immutable_where": "n > 0"}
    tables.create("old", "select n from t", **frozen)
    db.execute("update t set n = 2")
    building = gate.holding(lambda: tables.create("new", "select gate(n) as n from old", **frozen))
    with ThreadPoolExecutor(1) as thread, building:
        backfill = thread.submit(tables.backfill, "old", "true")
        eventually(lambda: waits or backfill.done())
    backfill.result()
    tables.refresh("new")
    assert rows(db, "from old, new") == [(2, 2)]


def test_a_table_that_is_being_mended_is_not_suspended(db, tables, gate):
    tables.create("fragile", "select n::tinyint as n from t")
    db.execute("insert into t values (1000)")
    with pytest.raises(DynamicTableError):
        tables.refresh("fragile")
    name = tables.qualify("fragile")
    with gate.holding(lambda: tables.create("fragile", "select gate(n) as n from t")):
        assert not suspend_failing(tables.engine, name, 1)
    assert not suspend_failing(tables.engine, name, 1)


@pytest.mark.parametrize("initialize", ["on_create", "on_schedule"])
def test_a_deploy_may_need_a_column_that_its_slow_parent_is_about_to_get(db, tables, initialize):
    db.execute("create view v as select n from t; create table u as select 7 as k")
    tables.create("wide", "select *, gate(n) as g from v")
    db.execute("create or replace view v as select n, n + 1 as m from t")
    origin = Origin("model.shop.new", "new", refs=("memory.main.wide",))
    config = parse_config("new", {"initialize": initialize})
    _, explanation = tables.deploy_and_explain("new", "select m, k from wide, u", config, origin=origin)
    assert explanation.mode == "incremental"
    tables.refresh("new")
    assert rows(db, "from new") == [(2, 7)]


def test_a_failure_in_a_side_round_counts_once_and_concerns_no_other_table(db, tables):
    tables.create("fragile", "select gate(n)::tinyint as n from t", **MERGING)
    tables.create("quick_and_fragile", "select n::tinyint as n from t", **MERGING)
    db.execute("insert into t values (1000)")
    with pytest.raises(DynamicTableError, match="1000"):
        tables.refresh()
    assert rows(db, "from fragile, child, sibling") == [(1, 1001, 1000)]
    for name in ("fragile", "quick_and_fragile"):
        assert [result.action for result in tables.history(name)] == ["failed", "full"]


def test_a_deploy_that_fails_in_its_side_round_leaves_nothing(db, tables):
    db.execute("create table words as select 'one' as word")
    before = internal_tables(db)
    with pytest.raises(DynamicTableError, match="'one'"):
        tables.create("new", "select gate(word::bigint) as n from words")
    tables.refresh("sibling")
    assert tables.definition("new") is None and internal_tables(db) == before


def test_two_rounds_that_set_one_setting_put_it_back(db, tables, gate):
    threads, second = rows(db, "select current_setting('threads')"), Gate(db, "second_gate")
    tables.create("slow", SLOW, refresh_settings={"threads": 11})
    tables.create("other", "select second_gate(n) as n from t", refresh_settings={"threads": 12})
    first = gate.holding(lambda: tables.refresh("slow", full=True))
    first.__enter__()
    with second.holding(lambda: tables.refresh("other", full=True)):
        first.__exit__(None, None, None)
    assert rows(db, "select current_setting('threads')") == threads


KILLED = """
import os, sys, duckdb
from dynamic_tables import DynamicTables
from side_rounds.harness import Gate, beside_a_runner

db = duckdb.connect(sys.argv[1])
gate, tables = Gate(db), DynamicTables(db)
db.execute("create table t as select 1::bigint as n")
tables.create("quick", "select n from t", refresh_mode="incremental")
tables.create("slow", "select sum(n) as total from t", refresh_mode="incremental")
db.execute("insert into t values (2)")
with beside_a_runner(tables), gate.holding(lambda: tables.create("slow", "select sum(gate(n)) from t")):
    db.execute("insert into t values (4)")
    tables.refresh("quick")
    os._exit(9)
"""


def test_a_crash_during_a_side_round_loses_only_that(tmp_path):
    path = tmp_path / "shop.duckdb"
    program = f"import sys; sys.path[:] = {sys.path!r}\n{KILLED}"
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == 9
    with duckdb.connect(path) as db:
        assert actions(DynamicTables(db).refresh()) == {"quick": "no_change", "slow": "incremental"}
        assert_equals_query(db, "slow", "select sum(n) as total from t")
