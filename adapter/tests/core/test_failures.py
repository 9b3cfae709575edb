"""Bad input gives a clear error, the last good rows stay, and the next refresh catches up."""

import duckdb
import pytest

from dynamic_tables import DynamicTableError, RefreshFailed
from dynamic_tables.engines.duckdb.file_lock import is_lock_conflict
from dynamic_tables.tracing import recording
from support import actions, internal_tables, rows


@pytest.fixture
def numbers(db, tables):
    db.execute("create table t (v text); insert into t values ('1')")
    tables.create("parsed", "select v::int as n from t")
    tables.create("total", "select sum(n) as s from parsed")
    tables.create("lengths", "select length(v) as size from t")


def test_one_bad_row_stops_its_branch_only(db, tables, numbers):
    db.execute("insert into t values ('2'), ('oops')")
    with pytest.raises(
        RefreshFailed, match=r"main.parsed: Conversion Error.*'oops'.*keeps its last good rows"
    ) as caught:
        tables.refresh()
    assert actions(caught.value.outcome.results) == {"lengths": "incremental"}
    assert caught.value.outcome.waiting == {"main.total": "main.parsed"}
    assert rows(db, "from parsed") == [(1,)]
    status = {entry.table: entry for entry in tables.status()}
    assert (status["main.parsed"].state, status["main.total"].waiting_for) == ("failing", "main.parsed")
    assert "oops" in tables.history("parsed")[0].error

    db.execute("update t set v = '4' where v = 'oops'")
    assert set(actions(tables.refresh()).values()) == {"incremental"}
    assert rows(db, "from total") == [(7,)]
    assert {(entry.state, entry.last_error) for entry in tables.status()} == {("active", None)}


def test_a_missing_source_is_named_and_nothing_is_lost(db, tables, numbers):
    db.execute("alter table t rename to away; insert into away values ('5')")
    with pytest.raises(DynamicTableError, match=r"main.parsed: .*Table with name t does not exist"):
        tables.refresh("total")
    db.execute("alter table away rename to t")
    assert actions(tables.refresh("total")) == {"parsed": "incremental", "total": "incremental"}
    assert rows(db, "from total") == [(6,)]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("select nope from t", "nope"),
        ("selec 1", "syntax error"),
        ("select error('no') as n from t", "no"),
        ("select 1; drop table t", "exactly one SELECT"),
        ("select 1) as a, (select 2", "syntax error"),
        ("delete from t", "SELECT"),
        ("from 'missing.parquet'", "No files found"),
        ("  ", "empty"),
    ],
)
def test_a_failed_deploy_leaves_the_old_table_refreshing(db, tables, numbers, sql, cause):
    before = internal_tables(db)
    for name in ("parsed", "brand_new"):
        with pytest.raises(DynamicTableError, match=f"main.{name}: .*{cause}"):
            tables.create(name, sql)
    assert internal_tables(db) == before
    db.execute("insert into t values ('2')")
    assert set(actions(tables.refresh()).values()) == {"incremental"}
    assert rows(db, "from total") == [(3,)]


def test_a_plain_table_is_never_overwritten(db, tables, numbers):
    with pytest.raises(DynamicTableError, match="already exists, and is not a dynamic table"):
        tables.create("t", "select 1")
    assert rows(db, "from t") == [("1",)]


def test_incremental_refuses_a_query_that_can_only_rebuild(tables, numbers):
    sql = "select ntile(2) over (order by v) as place from t"
    with pytest.raises(DynamicTableError, match="main.ranked: .*no PARTITION BY.*Use refresh_mode auto"):
        tables.create("ranked", sql, refresh_mode="incremental")
    tables.create("ranked", sql)
    assert tables.explain("ranked").mode == "full"


@pytest.mark.parametrize("method", ["refresh", "explain", "verify", "drop", "suspend", "status", "history"])
def test_an_unknown_table_is_named(tables, method):
    with pytest.raises(DynamicTableError, match="main.nope is not a dynamic table"):
        getattr(tables, method)("nope")


def test_a_newer_catalog_is_refused(db, tables, numbers):
    db.execute("update _dynamic_tables.format set version = 99")
    with pytest.raises(DynamicTableError, match="format 99.*Upgrade"):
        tables.refresh()


@pytest.mark.parametrize(("capture", "lost"), [("stream", "_capture_"), ("stream", "_log"), ("binlog", "_log")])
def test_a_capture_whose_tables_were_dropped_starts_again(db, tables, numbers, capture, lost):
    tables.configure_source("t", change_capture=capture)
    db.execute("insert into t values ('20')")
    tables.refresh("total")
    for name in internal_tables(db):
        if lost in name:
            db.execute(f"drop table _dynamic_tables.{name}")
    rebuilt = tables.refresh("lengths")[-1]
    assert (rebuilt.action, rebuilt.reason) == ("full", "a table that tracked the changes of main.t was dropped")
    tables.refresh()
    db.execute("insert into t values ('300')")
    assert set(actions(tables.refresh()).values()) == {"incremental"}
    assert rows(db, "select s, list(size order by size) from total, lengths group by s") == [(321, [1, 2, 3])]


def test_a_timeout_fails_only_its_own_table(db, tables):
    db.execute("create table lengths as select 1::bigint as n")
    tables.create("quick", "from lengths")
    slow = "select n, (select sum(hash(i)) from range(n) r(i)) as total from lengths"
    tables.create("slow", slow, refresh_settings={"max_execution_time": 3000})
    db.execute("update lengths set n = 1e12")
    with pytest.raises(DynamicTableError, match="main.slow: a statement ran past max_execution_time"):
        tables.refresh("slow", "quick")
    assert (rows(db, "from quick"), rows(db, "select n from slow")) == ([(10**12,)], [(1,)])
    assert [status.state for status in tables.status("quick", "slow")] == ["active", "failing"]


def test_failures_of_namesakes_in_two_databases_are_both_reported(db, tables):
    for database in "ab":
        db.execute(f"attach ':memory:' as {database}; create table {database}.texts as select '1' as x")
        tables.create(f"{database}.main.twin", f"select x::int as x from {database}.texts")
        db.execute(f"insert into {database}.texts values ('in {database}')")
    with pytest.raises(DynamicTableError) as raised:
        tables.refresh("a.main.twin", "b.main.twin")
    failures = raised.value.outcome.failures
    assert list(failures) == ["a.main.twin", "b.main.twin"] and "'in b'" in failures["b.main.twin"]
    failed = [result.database for result in tables.history() if result.action == "failed"]
    assert sorted(failed) == [status.database for status in tables.status("a.main.twin", "b.main.twin")] == ["a", "b"]


@pytest.mark.parametrize("kind", ["ducklake", "motherduck"])
def test_another_kind_of_catalog_gets_neither_a_dynamic_table_nor_a_checkpoint(db, tables, kind):
    """Neither extension can be installed here, so the listing of databases is made to say so."""
    listing = f"select * replace ('{kind}' as type) from system.main.duckdb_databases()"
    db.execute(f"create macro duckdb_databases() as table {listing}")
    with pytest.raises(DynamicTableError, match=f"main.one: dynamic tables are not supported in memory, a {kind}"):
        tables.create("one", "select 1")
    tables.definition("one")
    with recording() as trace:
        tables.engine.settle()
    assert trace.statements and not [each for each in trace.statements if "CHECKPOINT" in each.sql]


def test_a_locked_file_is_recognised_in_any_language():
    german = 'IO Error: Cannot open file "w.duckdb": Der Prozess kann nicht auf die Datei zugreifen.'
    assert is_lock_conflict(duckdb.IOException(f"{german}\n\nFile is already open in \npython.exe (PID 7)"))
    assert not is_lock_conflict(duckdb.IOException(german))
