"""A write through the server is found without a scan, or else by one. It is never missed."""

import shutil

import duckdb
import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from served.harness import Served
from support import actions, assert_equals_query, rows

SETUP = """
create table t (k int primary key, v int, s text default 'x', l int[]);
insert into t select i, i * 10, 's' || i, [i] from range(10) r(i);
create table other as select i as k, i * 7 as v from range(5, 15) r(i);
create schema staging; create table staging.t as from t;
create view picked as select k from other where k < 8;
create sequence numbers start 3
"""
MERGED, UNSCANNED = {"copy": "incremental"}, set()


@pytest.fixture(autouse=True)
def copy(served):
    served.run(SETUP)
    served.tables.create("copy", "from t")
    served.refresh()


LOGGED = [
    "insert into t values (20, 1, 'a;b', null)",
    '/* {"app": "é"} */ INSERT INTO memory.main."T" (k) from range(20, 5000) -- end',
    "\ufeffbegin; delete\xa0from\u2003t\xa0where s = 's1' or s = '\xa0';\xa0commit",
    "insert into t (k) values (1) on conflict (k) do\xa0update set v = 55",
    "create schema temp; insert or replace into t (k, v) values (1, -1)",
    "insert or ignore into t (k) values (1), (20)",
    "delete from t where k < 3 returning *",
    "delete from t as a using other o, picked where a.k = o.k and o.k = picked.k",
    "delete from main.t where k in (from picked) or k = (select min(k) - 1 from other)",
    "update t set v = v + 1 where s is distinct from 's1' -- all but one",
    "update t set l = [0], k = k + 100 where k > 7",
    "update t a set v = case when o.v is distinct from 1 then 0 end from other o, range(2) where a.k = o.k",
    "with w as (select 4 as k) update t set s = 'w' from w where w.k = t.k returning s",
    "insert or replace into t (k, v) values (1, -1), (2, 20), (30, 3)",
    "insert into t by name from other on conflict (k) do update set v = excluded.v where excluded.k > 6",
    "insert into t as held values ('3', 1, 'a', []) on conflict do update set v = held.v + 1",
    "merge into t using other using (k) when matched and other.k = 5 then delete "
    "when matched then update set v = other.v when not matched then insert (k, v) values (other.k, 0)",
    "merge into t a using (select 2 as id) as b on a.k = b.id when matched then update set s = null",
    "begin; insert into t (k) values (20), (21); update t set v = 1 where k in (1, 20); "
    "update t set v = 2 where k in (1, 2); delete from t where k in (2, 21); commit",
    "use staging; delete from t where k = 1; delete from main.t where k = 2",
    "create temp table fresh as from t; update t set v = 0 where k in (select k from fresh where k > 5)",
]


@pytest.mark.parametrize("write", LOGGED)
def test_a_write_is_merged_without_a_scan(served, write):
    served.run(write)
    assert served.refresh() == (MERGED, UNSCANNED)
    assert_equals_query(served.db, "copy", "from t")
    assert not rows(
        served.db, "from duckdb_tables() where schema_name = '_dynamic_tables' and table_name like '%image'"
    )


@pytest.mark.parametrize(
    ("write", "parameters"),
    [
        ("update t set v = ?, s = '?' where k = ? or s = ?", (5, 1, "s2")),
        ("update t set v = $2 where k = $1", (1, 5)),
        ("insert or replace into t (k, s) values ($1, $2), ($3, $2)", (1, "a", 40)),
        ("delete from t where k in (select unnest(?::int[]))", ([1, 2],)),
    ],
)
def test_parameters(served, write, parameters):
    served.run(write, *parameters)
    assert served.refresh() == (MERGED, UNSCANNED)
    assert_equals_query(served.db, "copy", "from t")


def test_copy_from_a_file(served, tmp_path):
    served.run(f"copy (select 50, 1, 'c', [1]) to '{tmp_path}/in.csv'; copy t from '{tmp_path}/in.csv'")
    assert served.refresh() == (MERGED, UNSCANNED)
    assert_equals_query(served.db, "copy", "from t")


@pytest.mark.parametrize(
    "statement",
    [
        "from t",
        "delete from staging.t",
        "update other set v = 0",
        "create table more as from t",
        "begin; delete from t where k = 1; rollback",
        "explain delete from t",
        "alter table other add column copy int; create index t on other (k); checkpoint",
        "create macro twice(x) as 2 * x",
    ],
)
def test_an_untouched_source_is_not_read(served, statement):
    served.run(statement)
    assert served.refresh() == ({"copy": "no_change"}, UNSCANNED)


def test_a_write_that_may_choose_its_rows_is_checked(served):
    served.run("delete from t where k in (select k from other order by k limit 2)")
    assert served.refresh() == (MERGED, {"t"})
    assert_equals_query(served.db, "copy", "from t")


UNLOGGED = [
    "delete from t where k + 7 < nextval('numbers') + k",
    "delete from t where random() < 2 and k < 5",
    "update t set v = 0",
    "truncate t",
    "with gone as (delete from t where k = 1 returning k) select * from gone",
    'explain ("analyze") delete from t where k = 1',
    "from json_execute_serialized_sql(json_serialize_sql('with d as (delete from t where k = 1 returning k) from d'))",
    "create trigger spread after insert on other for each statement update t set v = v + 1; "
    "checkpoint; insert into other values (1, 1)",
    "explain analyze delete from t where k = 1",
    "prepare p as delete from t where k = $1; execute p(1)",
    "merge into t using other using (k) when not matched by source then delete",
    "create or replace table t as from t where k > 1",
    "create table n as from t where k > 1; begin; alter table t rename to o; alter table n rename to t; commit",
    "begin; delete from t where k = 1; drop table t; create table t as from staging.t where k > 4; "
    "insert into t (k) values (1); commit",
    "create trigger spread after insert on other for each statement delete from t where k = 1; "
    "insert into other values (1, 1)",
]


@pytest.mark.parametrize("write", UNLOGGED)
def test_any_other_write_costs_one_rebuild_and_then_a_comparison(served, write):
    setup, _, last = write.rpartition("checkpoint;")
    if setup:
        served.run(setup)
        served.refresh()
    served.run(last)
    assert served.refresh() == ({"copy": "full"}, {"t"})
    assert_equals_query(served.db, "copy", "from t")
    served.run("insert into t (k) values (70), (71)")
    assert served.refresh() == (MERGED, UNSCANNED)
    served.run("delete from t where k = 70; update t set v = -1")
    assert served.refresh() == (MERGED, {"t"})
    assert_equals_query(served.db, "copy", "from t")


def test_reading_ahead_uses_up_no_sequence_value(served):
    served.run("insert or replace into t (k, v) values (nextval('numbers'), -1)")
    assert served.run("select k from t where v = -1") == [(3,)]


@pytest.mark.parametrize("second_write", ["update t set s = 'b' where k = 1", "delete from t where k = 1"])
def test_two_transactions_that_change_one_row(served, second_write):
    first, second = served.client(), served.client()
    first("begin; update t set v = -1 where k = 1")
    second(f"begin; {second_write}")
    first("commit")
    assert served.refresh() == (MERGED, UNSCANNED)
    second("commit")
    assert served.refresh() == ({"copy": "full"}, {"t"})
    assert_equals_query(served.db, "copy", "from t")


def test_a_transaction_that_changes_a_row_beside_a_write_that_was_not_logged(served):
    late = served.client()
    late("begin; update t set s = 'b' where k = 1")
    served.run("update t set v = -1")
    served.refresh()
    late("commit")
    assert served.refresh() == (MERGED, {"t"})
    assert_equals_query(served.db, "copy", "from t")


def test_binlog_is_checked_after_one_transaction_updates_a_row_that_another_deletes(served):
    total = "select sum(v) as v from other"
    served.tables.create("total", total, base_table_cdc_format="binlog")
    served.refresh()
    first, second = served.client(), served.client()
    first("begin; update other set v = -1 where k = 5")
    second("begin; delete from other where k = 5")
    first("commit")
    assert served.refresh()[0]["total"] == "incremental"
    second("commit")
    (result,) = served.tables.refresh("total")
    assert result.action == "full" and "two transactions changed one row" in result.reason
    assert_equals_query(served.db, "total", total)


def test_two_transactions_that_change_different_rows(served):
    first, second = served.client(), served.client()
    first("begin; update t set v = -1 where k = 1")
    second("update t set v = -2 where k = 2")
    assert served.refresh() == (MERGED, UNSCANNED)
    first("commit")
    assert served.refresh() == (MERGED, UNSCANNED)
    assert_equals_query(served.db, "copy", "from t")


def test_a_failed_write_or_commit_logs_nothing(served):
    with pytest.raises(duckdb.ConstraintException):
        served.run("insert into t (k) values (20), (1)")
    served.run("begin; delete from t where k = 2")
    with pytest.raises(duckdb.ConversionException):
        served.run("update t set v = s::int where k = 1")
    served.run("commit")
    assert served.refresh()[0] == {"copy": "no_change"}
    served.run("delete from t where k = 2")
    assert served.refresh() == (MERGED, UNSCANNED)


def test_a_transaction_outlasts_a_new_model_and_a_dropped_one(served):
    served.tables.create("keys", "select k from other")
    served.refresh()
    writer = served.client()
    writer("begin; update other set k = -k, v = 0 where k = 5; delete from t where k = 1")
    served.tables.create("sums", "select sum(v) as v from other")
    served.tables.drop("copy")
    writer("commit")
    assert served.refresh() == ({"keys": "full", "sums": "full"}, {"other"})
    assert_equals_query(served.db, "sums", "select sum(v) as v from other")
    served.run("delete from other where k = 6")
    assert served.refresh() == ({"keys": "incremental", "sums": "incremental"}, UNSCANNED)
    assert_equals_query(served.db, "keys", "select k from other")


@pytest.mark.parametrize("change", ["alter v type text", "drop column l", "rename s to z"])
def test_altering_a_source_fails_no_later_write(served, change):
    served.run(f"alter table t {change}; update t set v = '1' where k = 1; insert into t (k) values (20)")
    assert served.refresh()[0] == {"copy": "full"}
    served.run("delete from t where k = 2")
    assert served.refresh()[0] == MERGED
    assert_equals_query(served.db, "copy", "from t")


@pytest.mark.parametrize(
    "write",
    [
        "delete from copy",
        "drop table if exists main.copy",
        "create index i on copy (k)",
        "alter table copy alter v type hugeint using 0",
        "with d as (delete from copy returning k) from d",
        "explain analyze delete from copy",
    ],
)
def test_only_the_owner_changes_a_dynamic_table(served, write):
    with pytest.raises(DynamicTableError, match="main.copy is a dynamic table. Write to its sources"):
        served.run(write)
    served.run("create table staging.copy as select 1; delete from staging.copy; drop table staging.copy")
    served.run("create view staging.copy as from main.copy; drop view staging.copy")
    served.client(is_owner=True)(write)
    assert served.refresh()[0] == {"copy": "no_change" if "index" in write else "full"}


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("drop schema _dynamic_tables_writes cascade", "only refreshes change"),
        ("create trigger spread after insert on other for each statement delete from copy", "is a dynamic table"),
        ("begin; delete from t where k = 1; explain analyze commit", "within EXPLAIN"),
    ],
)
def test_refused(served, statement, message):
    with pytest.raises((DynamicTableError, duckdb.Error), match=message):
        served.run(statement)


def test_a_setting_of_the_whole_database_is_ignored(served, caplog):
    threads = "select current_setting('threads') as threads from t limit 1"
    served.run("set threads = 2")
    served.tables.create("seen", threads, refresh_settings={"threads": 1, "max_execution_time": 60_000})
    assert rows(served.db, "from seen") == [(2,)] and "threads would apply to the server's clients" in caplog.text


def test_from_stream_capture_to_the_log_and_back_without_a_rebuild(tmp_path):
    path = tmp_path / "w.duckdb"
    with duckdb.connect(path) as db:
        db.execute(SETUP)
        DynamicTables(db).create("copy", "from t", refresh_mode="incremental")
        db.execute("delete from t where k = 1")
    with duckdb.connect(path) as db:
        served = Served(db)
        served.run("delete from t where k = 2")
        assert served.refresh()[0] == MERGED and served.tables.explain("copy").sources == {"main.t": "served"}
        served.run("delete from t where k = 3")
    shutil.copy(path, tmp_path / "again.duckdb")
    for name, serves in [("w", False), ("again", True)]:
        with duckdb.connect(tmp_path / f"{name}.duckdb") as db:
            db.execute("delete from t where k = 4")
            served = Served(db) if serves else None
            assert actions((served.tables if served else DynamicTables(db)).refresh()) == MERGED
            assert_equals_query(db, "copy", "from t")
            assert bool(rows(db, "from duckdb_tables() where schema_name = '_dynamic_tables_writes'")) == serves
