"""A slow table and a quick one share a source, which is written before, during and after the slow one's refresh."""

import os
import random

import pytest

from dynamic_tables.engines.duckdb.capture.tables import image_limits
from served.harness import Served
from side_rounds.harness import beside_a_runner
from sources.kinds import AppendOnly, Binlog, Files, Table, orders
from support import actions, assert_equals_query, internal_tables, rows

SLOW = "select region, count(*) as n, sum(gate(amount)) as amount from {} group by region"
QUICK = "select id, amount from {}"
MERGING = {"refresh_mode": "incremental"}


class Logged(Table):
    """By the server."""

    def __init__(self, served):
        super().__init__(served.db, served.tables, "")
        self._served, self._run = served, served.client(is_owner=True)

    def write(self, sql, rows=None):
        self._run.cursor.raw.register("given", rows or orders())
        self._run(sql)


class Unlogged(Logged):
    def write(self, sql, rows=None):
        Table.write(self, sql, rows)
        self._served.database.write_detector.note_write(self.tables.qualify(self.name))


def source_of(kind, db, tables, folder):
    source = kind(Served(db)) if issubclass(kind, Logged) else kind(db, tables, folder)
    source.create(orders(*range(6)))
    return source


@pytest.mark.parametrize("kind", [Table, Binlog, AppendOnly, Logged, Unlogged, Files])
def test_each_change_reaches_the_slow_table_once(db, tables, tmp_path, gate, in_the_gap, kind):
    source = source_of(kind, db, tables, tmp_path)
    tables, slow, quick = source.tables, SLOW.format(source.relation), QUICK.format(source.relation)
    ids = iter(range(6, 100))

    def change():
        source.append(orders(new := next(ids)))
        if kind is not AppendOnly:
            source.update(new - 1, amount=new)
            source.delete(f"id = {new - 6}")

    def hold(work):
        in_the_gap(change)
        with gate.holding(work) as held:
            for _ in range(2):
                change()
                assert actions(tables.refresh("quick")) == {"quick": "incremental"}
            assert_equals_query(db, "quick", quick)
        return actions(held.result())

    tables.create("quick", quick, **MERGING)
    with beside_a_runner(tables):
        assert hold(lambda: tables.create("slow", slow, **MERGING)) == {"slow": "full"}
        assert hold(lambda: tables.refresh("slow")) == {"slow": "incremental"}
        assert actions(tables.refresh("slow")) == {"slow": "incremental"}
        assert_equals_query(db, "slow", slow)
        assert hold(lambda: tables.refresh("slow", full=True)) == {"slow": "full"}
    assert actions(tables.refresh()) == {"quick": "no_change", "slow": "incremental"}
    assert_equals_query(db, "slow", slow)
    assert not [name for name in internal_tables(db) if "ahead" in name or name.endswith("_log")]


@pytest.fixture
def source(db, tables, tmp_path):
    return source_of(Table, db, tables, tmp_path)


@pytest.mark.parametrize("sql", [SLOW, "select gate(count(*)) as n from {}"])
def test_a_change_that_is_undone_before_any_capture_is_taken_back(db, tables, source, gate, in_the_gap, sql):
    in_the_gap(lambda: source.append(orders(9)))
    with beside_a_runner(tables):
        tables.create("slow", sql.format("orders"), **MERGING)
    assert rows(db, "select sum(n) from slow") == [(7,)]
    source.delete("id = 9")
    assert actions(tables.refresh()) == {"slow": "incremental"}
    assert_equals_query(db, "slow", sql.format("orders"))


def test_a_change_that_cannot_be_told_costs_a_rebuild(db, tables, tmp_path, gate, in_the_gap, monkeypatch):
    monkeypatch.setattr(image_limits, "_SMALL_TABLE_ROWS", -1)
    source = source_of(Table, db, tables, tmp_path)
    in_the_gap(lambda: source.update(1, amount=0))
    with beside_a_runner(tables):
        tables.create("slow", SLOW.format("orders"))
    source.update(1, amount=10)
    assert actions(tables.refresh()) == {"slow": "full"}
    assert_equals_query(db, "slow", SLOW.format("orders"))


def test_a_source_that_is_altered_in_the_gap_is_captured_again(db, tables, source, gate, in_the_gap):
    in_the_gap(lambda: db.execute("alter table orders alter amount type integer; insert into orders values (9, 1, '')"))
    with beside_a_runner(tables):
        tables.create("slow", SLOW.format("orders"), **MERGING)
    source.delete("id = 9")
    assert actions(tables.refresh()) == {"slow": "incremental"}
    assert_equals_query(db, "slow", SLOW.format("orders"))


def test_a_capture_by_another_database_does_not_hide_a_write(db, gate, in_the_gap):
    db.execute("attach ':memory:' as other; create table other.main.t as select 1::bigint as n")
    served = Served(db)
    tables, run = served.tables, served.client(is_owner=True)
    tables.create("other.main.quick", "select n from other.main.t", **MERGING)
    in_the_gap(lambda: (run("insert into other.main.t values (2)"), tables.refresh("other.main.quick")))
    with beside_a_runner(tables):
        tables.create("slow", "select gate(n) as n from other.main.t", **MERGING)
    assert actions(tables.refresh("slow")) == {"slow": "no_change"}
    assert rows(db, "from slow order by n") == [(1,), (2,)]


def test_a_source_that_only_a_first_build_reads_stays_captured(db, tables, source, gate):
    tables.create("quick", "select 1 as k")
    with beside_a_runner(tables), gate.holding(lambda: tables.create("slow", SLOW.format("orders"), **MERGING)):
        source.delete("id = 1")
        tables.refresh("quick")
    assert actions(tables.refresh("slow")) == {"slow": "incremental"}
    assert_equals_query(db, "slow", SLOW.format("orders"))


def test_both_arms_of_a_diamond_are_of_one_snapshot(db, tables, source, gate, in_the_gap):
    tables.create("counted", "select count(*) as n from orders", **MERGING)
    diamond = "select gate(n) as n, (select count(*) from orders) as again from counted"
    with beside_a_runner(tables):
        in_the_gap(lambda: source.append(orders(6)))
        assert actions(tables.create("slow", diamond, **MERGING)) == {"counted": "incremental", "slow": "full"}
        assert rows(db, "from slow") == [(7, 7)]
        in_the_gap(lambda: source.append(orders(7)))
        assert actions(tables.refresh()) == {"counted": "incremental", "slow": "incremental"}
        assert rows(db, "from slow") == [(8, 8)]
        assert actions(tables.refresh()) == {"counted": "no_change", "slow": "no_change"}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SIDE_ROUND_SEEDS", "1"))))
def test_writes_and_refreshes_in_any_order(db, tables, tmp_path, gate, in_the_gap, seed):
    source, draw = source_of([Table, Binlog, Logged, Unlogged][seed % 4], db, tables, tmp_path), random.Random(seed)
    tables = source.tables
    queries = {
        "lines": "select id, region, amount from orders",
        "slow": "select l.region, sum(gate(o.amount)) as amount from lines l join orders o using (id) group by all",
        "below": "select sum(amount) as amount from slow",
        "quick": QUICK.format("orders"),
    }
    writes = [
        lambda: source.append(orders(draw.randrange(8))),
        lambda: source.update(draw.randrange(8), amount=draw.randrange(3)),
        lambda: source.delete(f"id = {draw.randrange(8)}"),
    ]
    with beside_a_runner(tables):
        for name, sql in queries.items():
            tables.create(name, sql, **MERGING)
        for _ in range(5):
            draw.choice(writes)()
            assert "full" not in actions(tables.refresh(draw.choice(["lines", "quick"]))).values()
            in_the_gap(draw.choice(writes))
            assert "full" not in actions(tables.refresh(name := draw.choice(["slow", "below"]))).values()
            for each in {"lines", "slow", name}:
                assert_equals_query(db, each, queries[each])
