"""Exactly once: a runner that dies, one that wakes up too late, and two at a time."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dynamic_tables.engines.trino.client import Client
from dynamic_tables.errors import Interrupted

MODEL = "select k, sum(v) as total, count(*) as n from t group by k"
READS = ("SELECT", "WITH", "SHOW")
WRITES = 14
"""More than one refresh of MODEL has statements that write, before it only drops scratch tables."""


class Killed(BaseException):
    pass


class Fate:
    """Decides what becomes of the statements of one engine."""

    def __init__(self, lake, monkeypatch):
        self.tables = lake.open(lease_seconds=3600)  # It sends no heartbeat, so its lock can be taken.
        self.writes, self.is_dead = [], False
        self.before, self.after = (lambda sql: None), (lambda sql: None)
        self.tables.engine.connection = connection = lake.connect()
        connection.fate = self
        monkeypatch.setattr(Client, "run", _run)

    def kill(self):
        """No statement gets through from now on, not even from a `finally`."""
        self.is_dead = True
        raise Killed


def _run(client, sql, before_start=None, run=Client.run):
    fate = getattr(client._connection, "fate", None)
    if not fate or (sql.startswith(READS) and not fate.is_dead):
        return run(client, sql, before_start)
    if fate.is_dead:
        raise Killed
    fate.before(sql)
    result = run(client, sql, before_start)
    fate.writes.append(sql)
    fate.after(sql)
    return result


@pytest.fixture
def totals(lake):
    lake.sql("create table t (k, v) as values (1, 10), (2, 20)")
    lake.create("result", MODEL)
    lake.tables = lake.open(lease_seconds=2)
    return lake


def crash_and_recover(lake, monkeypatch, is_fatal):
    """Returns the statements that the killed runner wrote, and what the next one did."""
    before = lake.rows("select * from result")
    lake.sql("insert into t values (1, 1), (3, 5)")
    fate = Fate(lake, monkeypatch)
    fate.after = lambda sql: is_fatal(fate.writes) and fate.kill()
    with pytest.raises(Killed):
        fate.tables.refresh("result")
    was_published = any(sql.startswith("MERGE") and "state_" not in sql.split()[2] for sql in fate.writes)
    assert lake.rows("select * from result") == (lake.rows(MODEL) if was_published else before)
    assert lake.refresh("result").action == ("no_change" if was_published else "incremental")
    return fate.writes


def test_a_crash_after_each_statement(totals, monkeypatch):
    """A statement that only reads leaves nothing, so a crash after it is one after the write before it."""
    for number in range(1, WRITES):
        writes = crash_and_recover(totals, monkeypatch, lambda writes, number=number: len(writes) == number)
        if writes[-1].startswith("DROP"):
            break
    assert writes[-1].startswith("DROP") and sum(sql.startswith("MERGE") for sql in writes) == 2
    totals.sql("delete from t where k = 3")
    assert totals.refresh("result").action == "incremental"


@pytest.mark.short
def test_a_crash_after_the_state_and_one_after_the_table(totals, monkeypatch):
    for merges in (1, 2):
        crash_and_recover(totals, monkeypatch, lambda ws, n=merges: sum(sql.startswith("MERGE") for sql in ws) == n)


@pytest.mark.parametrize("written", ["state_", '"result"'])
def test_a_crash_during_a_rebuild(totals, monkeypatch, written):
    totals.sql("insert into t values (1, 1)")
    fate = Fate(totals, monkeypatch)
    fate.after = lambda sql: sql.startswith("CREATE OR") and written in sql.split()[4] and fate.kill()
    with pytest.raises(Killed):
        fate.tables.refresh("result", full=True)
    assert totals.refresh("result").action == ("incremental" if written == "state_" else "full")


def test_whoever_takes_the_lock_stops_the_rebuild_of_its_dead_holder(lake):
    endless = "select count(*) from tpch.sf100000.orders where o_comment = ''"
    dead, announced = lake.open(lease_seconds=3600).engine, threading.Event()
    dead.lock("iceberg").__enter__()

    def rebuild():
        with dead.lock("iceberg").replacing(dead.qualify(("result",))) as announce:
            dead.client().run(endless, before_start=lambda query_id: (announce(query_id), announced.set()))

    with ThreadPoolExecutor() as pool:
        orphan = pool.submit(rebuild)
        try:
            assert announced.wait(60)
            with lake.open(lease_seconds=2).engine.lock("iceberg"):
                assert isinstance(orphan.exception(60), Interrupted)
        finally:
            dead.cancel()


def test_a_runner_that_wakes_after_losing_its_lock_repeats_nothing(lake, monkeypatch):
    """It believes that it has the lock, and its scratch tables are left, so only the MERGE's guard stops it."""
    lake.sql("create table t (v) as values 1")
    lake.create("result", "select v from t")
    lake.sql("insert into t values 2")
    lake.tables, fate = lake.open(lease_seconds=2), Fate(lake, monkeypatch)
    monkeypatch.setattr("dynamic_tables.engines.trino.session.TrinoSession.commit", lambda session: None)
    overtaken = []

    def sleep_while_another_refreshes(sql):
        if sql.startswith("MERGE"):
            overtaken.append(lake.refresh("result").action)
        elif overtaken and not sql.startswith("INSERT"):
            fate.kill()

    fate.before = sleep_while_another_refreshes
    with pytest.raises(Killed):
        fate.tables.refresh("result")
    assert overtaken == ["incremental"] and not any(sql.startswith("MERGE") for sql in fate.writes)
    lake.check("result")


def test_two_runners_apply_a_change_once(lake):
    lake.sql("create table t (v) as values 1")
    lake.create("result", "select v from t")
    lake.sql("insert into t values 2")
    together = threading.Barrier(2)

    def refresh(tables):
        together.wait()
        return tables.refresh("result")[-1].action

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(refresh, [lake.open(), lake.open()])) == ["incremental", "no_change"]
    lake.check("result")


def test_of_two_merges_that_start_from_one_snapshot_only_one_commits(lake, monkeypatch):
    """Both pass their guard, so it is Iceberg that must refuse the later commit."""
    lake.sql("create table t (v) as values 1")
    lake.create("result", "select v from t")
    lake.sql("insert into t values 2")
    fate = Fate(lake, monkeypatch)
    fate.before = lambda sql: sql.startswith("MERGE") and (merges.append(sql), fate.kill())
    merges = []
    with pytest.raises(Killed):
        fate.tables.refresh("result")
    lake.sql("drop table _dynamic_tables.lock")
    with ThreadPoolExecutor() as pool:
        errors = [run.exception() for run in [pool.submit(lake.sql, merges[0]) for _ in range(2)]]
    assert errors.count(None) == 1
    lake.check("result")


def test_a_write_by_hand_is_seen(totals):
    totals.sql("update result set total = 0")
    result = totals.refresh("result")
    assert result.action == "full" and "wrote to the table" in result.reason
