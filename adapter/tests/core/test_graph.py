"""Several dynamic tables: order, change logs, cursors and snapshots."""

import itertools

import duckdb
import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from dynamic_tables.engines.duckdb.session import DuckDBSession
from dynamic_tables.refresh.cost import Estimate
from dynamic_tables.refresh.request import Request
from support import actions, assert_equals_query, internal_tables, rows

MODELS = {
    "clean": "select k, v from t where v > 0",
    "sums": "select k, sum(v) as total from clean group by k",
    "counts": "select k, count(*) as n from clean group by k",
    "both_arms": "select k, total, n from sums join counts using (k)",
}


@pytest.fixture
def diamond(db, tables):
    db.execute("create table t as select i % 3 as k, i + 1 as v, 'x' as note from range(9) r(i)")
    for name, sql in MODELS.items():
        tables.create(name, sql, refresh_mode="incremental")


def assert_all_right(db):
    for name, sql in MODELS.items():
        assert_equals_query(db, name, sql)


def test_parents_refresh_first_and_report_net_rows(db, tables, diamond):
    db.execute("insert into t values (0, 10, 'y')")
    results = tables.refresh("both_arms")
    assert [(r.table, r.action, r.rows_inserted, r.rows_deleted) for r in results] == [
        ("main.clean", "incremental", 1, 0),
        ("main.sums", "incremental", 1, 1),
        ("main.counts", "incremental", 1, 1),
        ("main.both_arms", "incremental", 1, 1),
    ]
    assert_all_right(db)


def test_a_layer_with_unchanged_input_does_no_work(db, tables, diamond):
    db.execute("insert into t values (0, -1, 'filtered out')")
    assert actions(tables.refresh()) == dict.fromkeys(MODELS, "no_change") | {"clean": "incremental"}


@pytest.mark.parametrize(
    "statement",
    [
        "update t set note = 'unread'",
        "create table u as from t order by v desc; drop table t; alter table u rename to t",
        "alter table t add column extra int",
    ],
)
def test_a_change_that_no_query_can_see_is_no_change(db, tables, diamond, statement):
    db.execute(statement)
    assert set(actions(tables.refresh()).values()) == {"no_change"}


def test_a_consumer_that_missed_rounds_reads_the_log_which_then_goes(db, tables, diamond):
    for statement in ("insert into t values (7, 1, '')", "delete from t where k = 0", "update t set v = v + 1"):
        db.execute(statement)
        tables.refresh("sums")
    assert any(name.endswith("_log") for name in internal_tables(db))
    assert actions(tables.refresh())["counts"] == "incremental"
    assert_all_right(db)
    assert not any(name.endswith("_log") for name in internal_tables(db))


def test_a_new_consumer_of_other_columns_does_not_disturb_one_that_is_behind(db, tables, diamond):
    db.execute("delete from t where v = 1")
    tables.create("notes", "select note, count(*) as n from t group by 1")
    db.execute("update t set note = 'z', v = 50 where v = 2")
    assert set(actions(tables.refresh()).values()) == {"incremental"}
    assert_all_right(db)
    assert sorted(rows(db, "from notes")) == [("x", 7), ("z", 1)]


def test_a_rebuild_passes_on_a_diff(db, tables, diamond):
    db.execute("update t set v = 99 where v = 1")
    result = tables.refresh("sums", full=True)[-1]
    assert (result.action, result.reason) == ("full", "a full refresh was asked for")
    assert (result.rows_inserted, result.rows_deleted) == (1, 1)
    assert actions(tables.refresh())["both_arms"] == "incremental"
    assert_all_right(db)


def test_new_sql_with_the_same_columns_passes_on_a_diff(db, tables, diamond):
    tables.create("clean", "select k, v from t where v > 3", refresh_mode="incremental")
    assert actions(tables.refresh())["sums"] == "incremental"
    assert_equals_query(db, "sums", MODELS["sums"])


def test_new_columns_reach_a_child_that_selects_star(db, tables, diamond):
    tables.create("copy", "select * from counts")
    tables.create("counts", "select k, count(*) as n, max(v) as top from clean group by k")
    tables.refresh()
    assert_equals_query(db, "copy", "select * from counts")
    assert_equals_query(db, "both_arms", MODELS["both_arms"])


@pytest.mark.parametrize(
    "damage", ["delete from clean where v = 1", "drop table clean", "create or replace table clean as select 1 as k"]
)
def test_a_table_changed_by_hand_is_rebuilt_and_its_consumers_stay_right(db, tables, diamond, damage):
    db.execute(damage)
    assert actions(tables.refresh())["clean"] == "full"
    assert_all_right(db)


def test_repairing_a_hand_edit_does_not_reach_consumers_as_a_change(db, tables, diamond):
    db.execute("update clean set v = 1000 where v = 1")
    assert (tables.verify("clean").missing_rows, tables.verify("clean").extra_rows) == (1, 1)
    tables.refresh("clean", full=True)
    tables.refresh()
    assert_all_right(db)


@pytest.mark.parametrize("meanwhile", ["a consumer of another column", "a merge after a bulk change"])
def test_a_hand_edit_is_not_taken_for_what_consumers_saw(db, tables, monkeypatch, meanwhile):
    db.execute("create table t as select 1 as v, 1 as other")
    tables.create("copied", "from t")
    tables.create("total", "select sum(v) as s from copied")
    if "bulk" in meanwhile:
        with monkeypatch.context() as patch:
            patch.setattr(Estimate, "favours_rebuild", True)
            db.execute("update t set v = 2")
            tables.refresh()
        db.execute("update copied set v = 50; insert into t values (3, 3)")
        assert actions(tables.refresh())["copied"] == "incremental"
    else:
        db.execute("update copied set v = 50")
        tables.create("late", "select other from copied")
    tables.refresh("copied", full=True)
    assert actions(tables.refresh("total"))["total"] == "full"
    assert rows(db, "from total") == rows(db, "select sum(v) from t")


def test_a_retraction_that_finds_no_row_is_drift(db, tables, diamond):
    db.execute("update clean set v = 1000 where v = 1; delete from t where v = 1")
    result = tables.refresh()[0]
    assert result.action == "full"
    assert result.reason.startswith("drift")
    assert_all_right(db)


def test_a_redefined_view_changes_the_parents(db, tables, diamond):
    db.execute("create view chosen as select k, n as x from counts")
    tables.create("reader", "select k, x::int as x from chosen")
    db.execute("create or replace view chosen as select k, total as x from sums; insert into t values (0, 5, '')")
    assert actions(tables.refresh("reader")) == {"clean": "incremental", "sums": "incremental", "reader": "full"}
    assert_equals_query(db, "reader", "select k, sum(v)::int as x from t group by k")


@pytest.mark.parametrize(
    ("config", "action"), [({"cluster_by": "above"}, "incremental"), ({"state_ttl": "1h"}, "full")]
)
def test_a_config_that_needs_a_refresh_takes_the_parents_along(db, tables, config, action):
    db.execute("create table t as select 1 as v")
    tables.create("copied", "from t")
    sql = "select (select count(*) from copied) as above, (select count(*) from t) as beside"
    tables.create("sizes", sql)
    db.execute("insert into t values (2)")
    assert actions(tables.create("sizes", sql, **config)) == {"copied": "incremental", "sizes": action}
    assert rows(db, "from sizes") == [(2, 2)]


def test_a_cycle_is_refused_and_nothing_changes(db, tables, diamond):
    with pytest.raises(DynamicTableError, match=r"cycle: main.clean -> main.sums -> main.clean"):
        tables.create("clean", "select k, total::bigint as v from sums")
    assert tables.definition("clean").sql == MODELS["clean"]
    assert set(actions(tables.refresh()).values()) == {"no_change"}


def test_drop_refuses_a_parent_and_leaves_nothing_behind(db, tables, diamond):
    with pytest.raises(DynamicTableError, match="is read by"):
        tables.drop("clean")
    tables.drop(*MODELS)
    assert (internal_tables(db), tables.status(), tables.history()) == ([], [], [])
    assert rows(db, "select count(*) from _dynamic_tables.sources") == [(0,)]
    assert rows(db, "show tables") == [("t",)]


def test_a_released_table_becomes_a_plain_source(db, tables, diamond):
    tables.release("clean")
    db.execute("insert into clean values (1, 5)")
    tables.refresh()
    db.execute("delete from clean where k = 2")
    assert actions(tables.refresh())["sums"] == "incremental"
    assert_equals_query(db, "sums", MODELS["sums"])


def test_the_arms_of_a_diamond_agree_when_a_commit_precedes_every_statement(db, tables, monkeypatch):
    db.execute("create table a (k int); create table b (k int)")
    tables.create("in_a", "select count(*) as n from a")
    tables.create("pairs", "select count(*) as n from a join b using (k)")
    tables.create("gap", "select in_a.n - pairs.n as gap from in_a, pairs")

    writer, keys, fetch = db.cursor(), itertools.count(), DuckDBSession.fetch

    def fetch_after_a_commit(session, *arguments):
        k = next(keys)
        writer.execute(f"begin; insert into a values ({k}); insert into b values ({k}); commit")
        return fetch(session, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(DuckDBSession, "fetch", fetch_after_a_commit)
        for _ in range(3):
            assert actions(tables.refresh()).items() >= {("in_a", "incremental"), ("pairs", "incremental")}
            assert rows(db, "from gap") == [(0,)]
            assert rows(db, "from pairs") < rows(db, "select count(*) from a")
    tables.refresh()
    assert rows(db, "from pairs") == rows(db, "select count(*) from a")


def test_a_graph_can_span_databases(db, tables):
    db.execute("attach ':memory:' as other; create table t as select 1 as v")
    tables.create("other.main.first", "select v from t")
    tables.create("second", "select sum(v) as s from other.first")
    db.execute("insert into t values (2)")
    assert actions(tables.refresh("second")) == {"first": "incremental", "second": "incremental"}
    assert rows(db, "from second") == [(3,)]


@pytest.fixture
def spanning(db, tables):
    db.execute("attach ':memory:' as other; create table t as select '1' as v")
    tables.create("parsed", "select v::int as v from t")
    tables.create("sizes", "select (select count(*) from parsed) as above, (select count(*) from t) as beside")
    tables.create("other.main.abroad", "select v from memory.main.parsed union all select 0 from memory.main.t")


def test_a_second_database_does_not_split_a_round(db, tables, spanning):
    db.execute("insert into t values ('2')")
    outcome = tables.run(Request([tables.qualify("sizes")]), lambda _: db.execute("insert into t values ('3')"))
    assert actions(outcome.checked()) == {"parsed": "incremental", "sizes": "incremental"}
    assert rows(db, "from sizes") == [(2, 2)]


@pytest.mark.parametrize("is_held", [False, True])
def test_dependents_wait_in_every_database(db, tables, spanning, is_held):
    db.execute("insert into t values ('two')")
    names = [tables.qualify(name) for name in ("sizes", "other.main.abroad")]
    outcome = tables.run(Request(names, held=[tables.qualify("parsed")] * is_held))
    assert (outcome.results, outcome.waiting) == ([], {"main.sizes": "main.parsed", "main.abroad": "main.parsed"})
    assert (rows(db, "from sizes"), rows(db, "from other.abroad order by v")) == ([(1, 1)], [(0,), (1,)])


def test_a_table_is_as_old_as_its_parent_in_another_database(db, tables, spanning):
    parsed, abroad = tables.qualify("parsed"), tables.qualify("other.main.abroad")
    db.execute("insert into t values ('2')")
    assert actions(tables.run(Request([abroad], fresh=[parsed])).checked()) == {"abroad": "incremental"}
    assert rows(db, "from other.abroad order by v") == [(0,), (0,), (1,)]
    assert tables.records()[abroad].data_time == tables.records()[parsed].data_time


def test_two_databases_can_read_each_other(db, tables, spanning):
    tables.create("back", "select sum(v) as s from other.abroad")
    db.execute("insert into t values ('2')")
    assert actions(tables.refresh("back", full=True)) == {
        "parsed": "incremental",
        "abroad": "incremental",
        "back": "full",
    }
    assert rows(db, "from back") == [(3,)]


def test_a_table_that_another_database_reads_is_not_dropped(db, tables, spanning):
    with pytest.raises(DynamicTableError, match=r"main.parsed is read by main.abroad"):
        tables.drop("parsed", "sizes")
    assert (rows(db, "from parsed"), rows(db, "from sizes")) == ([(1,)], [(1, 1)])
    tables.drop("parsed", "sizes", "other.main.abroad")
    assert tables.status() == []


def test_state_survives_closing_and_renaming_the_file(tmp_path):
    with duckdb.connect(tmp_path / "one.duckdb") as db:
        db.execute("create table t as select 1 as k, 1 as v")
        DynamicTables(db).create("sums", "select k, sum(v) as s from t group by k")
    with duckdb.connect((tmp_path / "one.duckdb").rename(tmp_path / "two.duckdb")) as db:
        db.execute("update t set v = 5")
        assert actions(DynamicTables(db).refresh()) == {"sums": "incremental"}
        assert rows(db, "from sums") == [(1, 5)]
