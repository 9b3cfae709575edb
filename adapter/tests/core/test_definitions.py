"""Creating and updating one table, and what it pins."""

import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from support import actions, assert_equals_query, internal_tables, rows

SUMS = "select k, sum(v) as s from t group by k"


@pytest.fixture(autouse=True)
def source(db):
    db.execute("create table t as select i % 2 as k, i as v from range(4) r(i)")


def test_new_config_or_comments_keep_the_rows(db, tables):
    tables.create("sums", SUMS, target_lag="1 minute")
    db.execute("insert into t values (0, 1)")
    assert tables.create("sums", f"-- totals\n{SUMS};", freshness="5 min") == []
    assert actions(tables.refresh()) == {"sums": "incremental"}
    assert tables.status()[0].target_lag == "5 min"


def test_refresh_mode_full_keeps_no_state_and_skips_an_idle_refresh(db, tables):
    tables.create("sums", SUMS, refresh_mode="full")
    assert not [name for name in internal_tables(db) if name.startswith("state_")]
    assert actions(tables.refresh()) == {"sums": "no_change"}
    db.execute("delete from t where v = 1")
    assert actions(tables.refresh()) == {"sums": "full"}
    tables.create("sums", SUMS, refresh_mode="incremental")
    db.execute("delete from t where v = 2")
    assert actions(tables.refresh()) == {"sums": "incremental"}
    assert_equals_query(db, "sums", SUMS)


def test_on_schedule_stays_empty_until_the_first_refresh(db, tables):
    tables.create("sums", SUMS, initialize="on_schedule")
    assert (rows(db, "from sums"), tables.status()[0].lag_seconds) == ([], None)
    assert actions(tables.refresh()) == {"sums": "full"}
    assert_equals_query(db, "sums", SUMS)


def test_names_are_quoted_as_in_sql(db, tables):
    (result,) = tables.create('"My Schema"."a.b""; --"', SUMS)
    assert result.table == '"My Schema"."a.b""; --"'
    db.execute("insert into t values (0, 1)")
    assert tables.refresh(result.table.upper())[0].action == "incremental"
    assert_equals_query(db, result.table, SUMS)


def test_time_zone_search_path_and_variables_are_pinned(db, tables):
    db.execute("create schema raw; create table raw.e (at_ timestamptz); set search_path = 'raw'")
    db.execute("set timezone = 'Asia/Tokyo'; set variable label = 'it''s'")
    tables.create("main.days", "select at_::date::text as day, getvariable('label') as label from e")
    db.execute("reset search_path; set timezone = 'UTC'; reset variable label")
    db.execute("insert into raw.e values ('2024-01-01 20:00:00+00')")
    assert actions(tables.refresh()) == {"days": "incremental"}
    assert rows(db, "from days") == [("2024-01-02", "it's")]
    assert tables.verify("days").ok


def test_refresh_settings_apply_and_no_setting_leaks(db, tables):
    before = rows(db, "select name, value from duckdb_settings()")
    sql = "select current_setting('threads') as threads from t limit 1"
    tables.create("seen", sql, refresh_settings={"threads": 1, "memory_limit": "300MB"})
    assert rows(db, "from seen") == [(1,)]
    with pytest.raises(DynamicTableError, match="main.bad: refresh_settings nope"):
        tables.create("bad", SUMS, refresh_settings={"threads": 1, "nope": 1})
    assert rows(db, "select name, value from duckdb_settings()") == before


def test_a_rebuild_keeps_comments_and_indexes(db, tables):
    tables.create("sums", SUMS)
    db.execute("comment on table sums is 'it''s'; comment on column sums.s is 'sum'; create index by_k on sums (k)")
    db.execute("insert into t values (5, 5)")
    assert tables.refresh(full=True)[0].reason == "a full refresh was asked for"
    assert rows(db, "select comment, index_count from duckdb_tables() where table_name = 'sums'") == [("it's", 1)]
    assert rows(db, "select comment from duckdb_columns() where table_name = 'sums' and column_name = 's'") == [
        ("sum",)
    ]


def test_uncommitted_writes_are_not_seen(db, tables):
    tables.create("sums", SUMS)
    db.execute("begin; insert into t values (9, 9)")
    assert actions(tables.refresh()) == {"sums": "no_change"}
    db.execute("commit")
    assert actions(tables.refresh()) == {"sums": "incremental"}


def test_verify_allows_float_rounding_only(db, tables):
    tables.create("means", "select k, avg(v) as mean from t group by k")
    db.execute("update means set mean = mean * (1 + 1e-13)")
    assert tables.verify("means").ok
    db.execute("update means set mean = mean + 1e-6 where k = 0")
    assert not tables.verify("means")


def test_status_and_history_are_also_views(db, tables):
    tables.create("sums", SUMS, target_lag="1h")
    tables.suspend("sums")
    (status,) = tables.status()
    assert (status.mode, status.state, status.rows) == ("incremental", "suspended", 2)
    assert status.state_bytes > 0
    seen = rows(db, 'select "table", state, target_lag, "rows", state_bytes from _dynamic_tables.status')
    assert seen == [("main.sums", "suspended", "1h", 2, status.state_bytes)]
    assert rows(db, 'select "table", action from _dynamic_tables.history') == [("main.sums", "full")]


def test_a_half_read_result_on_the_connection_is_no_obstacle(db, tables):
    db.execute("from range(100000)").fetchone()
    tables.create("sums", SUMS)
    db.execute("from range(100000)").fetchone()
    assert actions(tables.refresh("sums")) == {"sums": "no_change"}


@pytest.mark.parametrize("capture", ["stream", "binlog"])
def test_a_change_of_case_is_seen_under_a_default_collation(db, tables, capture):
    db.execute("set default_collation = 'nocase'; create table words as select 'a' as word")
    tables.configure_source("words", change_capture=capture)
    tables.create("copied", "from words")
    db.execute("update words set word = 'A'")
    assert actions(tables.refresh()) == {"copied": "incremental"}
    assert rows(db, "from copied") == [("A",)]


def test_one_tables_variables_do_not_reach_the_next(db, tables):
    sql = "select v, coalesce(getvariable('bonus'), 0) as bonus from t where v > 3"
    tables.create("without", sql)
    db.execute("set variable bonus = 5")
    tables.create("given", sql)
    db.execute("insert into t values (0, 9)")
    assert actions(tables.refresh("given", "without")) == {"given": "incremental", "without": "incremental"}
    assert (rows(db, "from given"), rows(db, "from without")) == ([(9, 5)], [(9, 0)])


def test_a_refresh_setting_that_changes_results_is_pinned(db, tables):
    db.execute("set timezone = 'UTC'; create table e as select timestamptz '2024-01-01 20:00:00+00' as at_")
    sql = "select at_::date::text as day from e"
    tables.create("east", sql, refresh_settings={"timezone": "Asia/Tokyo"})
    tables.create("plain", sql)
    db.execute("insert into e from e")
    assert actions(tables.refresh()) == {"east": "incremental", "plain": "incremental"}
    assert (rows(db, "from east"), rows(db, "from plain")) == ([("2024-01-02",)] * 2, [("2024-01-01",)] * 2)
    assert tables.verify("east").ok
    assert actions(tables.create("east", sql)) == {"east": "full"}
    assert rows(db, "from east") == [("2024-01-01",)] * 2


def test_a_refresh_setting_of_the_session_ends_with_its_table(db, tables):
    sql = "select v, current_setting('max_expression_depth') as depth from t where v > 3"
    tables.create("deep", sql, refresh_settings={"max_expression_depth": 2000})
    tables.create("plain", sql)
    db.execute("insert into t values (0, 9)")
    tables.refresh()
    assert (rows(db, "from deep"), rows(db, "from plain")) == ([(9, 2000)], rows(db, sql))


@pytest.mark.parametrize("settings", [{"search_path": "main"}, {"TimeZone": "Nowhere"}])
def test_a_refresh_setting_that_cannot_hold_is_refused(tables, settings):
    with pytest.raises(DynamicTableError, match=r"main.bad: .*(search_path|Nowhere)"):
        tables.create("bad", SUMS, refresh_settings=settings)
    assert tables.status() == []


@pytest.mark.parametrize(
    ("before", "after", "sql"),
    [
        ("decimal(9, 1)", "decimal(9, 2)", "select (v / 3)::money::double as third from t"),
        ("decimal(9, 1)", "decimal(9, 2)", "from thirds"),
        ("enum ('0')", "enum ('0', '1')", "select try_cast(k::text as money) as k from t"),
    ],
)
def test_a_redefined_type_rebuilds(db, tables, before, after, sql):
    db.execute(f"create type money as {before}")
    db.execute("create view thirds as select try_cast(v / 3 as money)::double as third from t")
    tables.create("typed", sql)
    db.execute(f"drop type money; create type money as {after}")
    assert [(r.action, r.reason) for r in tables.refresh()] == [("full", "a type that it names changed")]
    assert_equals_query(db, "typed", sql)
    db.execute("insert into t values (1, 4)")
    assert actions(tables.refresh()) == {"typed": "incremental"}
    assert_equals_query(db, "typed", sql)


def test_a_path_in_place_of_a_connection_is_refused():
    with pytest.raises(DynamicTableError, match="is not a DuckDB connection"):
        DynamicTables("shop.duckdb")


@pytest.mark.parametrize("limit", [None, "ten", -1])
def test_a_bad_history_limit_is_refused(tables, limit):
    tables.create("sums", SUMS)
    with pytest.raises(DynamicTableError, match="is not a number of refreshes"):
        tables.history(limit=limit)


def test_a_top_k_drops_a_deleted_row_whatever_the_default_order(db, tables):
    db.execute("set default_order = 'desc'; create or replace table t as select range as v from range(1, 9)")
    tables.create("lowest", "from t order by v asc limit 2")
    db.execute("delete from t where v = 2")
    assert actions(tables.refresh()) == {"lowest": "incremental"}
    assert rows(db, "from lowest order by v asc") == [(1,), (3,)]
