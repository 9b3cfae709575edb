"""Ten days of history, of which the oldest four exist only in the table."""

import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from dynamic_tables.config import parse_config
from support import actions, assert_equals_query, rows

DAILY = "select day, sum(v) as total from t group by day"
KEYS = {"partition_by": "day", "partition_active_time": "2 days", "refresh_mode": "incremental"}
ALL, PURGED = [1] * 10, 4


@pytest.fixture(autouse=True)
def source(db):
    db.execute("create table t as select current_date - (i * 5)::int as day, 1 as v from range(10) r(i)")


def purge(db):
    db.execute("delete from t where day < current_date - 27")


@pytest.fixture
def daily(db, tables):
    tables.create("daily", DAILY, **KEYS)
    purge(db)
    tables.refresh()


def column(db, name="total", table="daily"):
    return [value for (value,) in rows(db, f"select {name} from {table} order by day desc")]


def kept_rows(db, tables):
    (status,) = tables.status("daily")
    assert rows(db, "select kept_rows from _dynamic_tables.status where \"table\" = 'main.daily'") == [
        (status.kept_rows,)
    ]
    return status.kept_rows


@pytest.mark.parametrize(
    "sql",
    ["SELECT day, SUM(v) AS total\nFROM t -- all\nGROUP   BY day", "select day,sum(v) as total from T group by day;"],
)
def test_layout_and_capitals_are_the_same_sql(db, tables, daily, sql):
    assert tables.create("daily", sql, **KEYS) == []
    db.execute("insert into t values (current_date, 1)")
    assert actions(tables.refresh()) == {"daily": "incremental"}
    assert (column(db), kept_rows(db, tables)) == ([2, *ALL[1:]], 0)


def test_capitals_that_rename_a_column_do(db, tables, daily):
    tables.create("daily", DAILY.replace("total", "Total"), **KEYS)
    assert ([name for name, *_ in rows(db, "describe daily")], column(db)) == (["day", "Total"], ALL)


def test_a_new_measure_reaches_what_can_be_reproduced_and_a_backfill_the_rest(db, tables, daily, caplog):
    sql = "select day, count(*) as n, sum(v * 2) as total from t group by day"
    (result,) = tables.create("daily", sql, **KEYS)
    assert result.action == "full" and "kept 4 frozen rows in 4 partitions" in result.reason
    assert "NULL in n" in caplog.text and "dbt-dynamic backfill main.daily --where" in caplog.text
    assert (column(db), column(db, "n")) == ([2] * 6 + [1] * 4, [1] * 6 + [None] * 4)
    assert kept_rows(db, tables) == PURGED and tables.verify("daily").ok
    db.execute("insert into t values (current_date - 30, 5), (current_date, 1)")
    assert actions(tables.refresh()) == {"daily": "incremental"}
    (result,) = tables.backfill("daily", "day between current_date - 35 and current_date - 30")
    assert "removed 2 frozen rows that the query does not give, and added 1" in result.reason
    assert (column(db), kept_rows(db, tables)) == ([4, 2, 2, 2, 2, 2, 10, 1, 1], 2)


def test_float_rounding_alone_keeps_nothing(db, tables):
    db.execute("create table f as select day, 0.1e0 * n as v from t, range(1, 400) r(n)")
    tables.create("daily", DAILY.replace(" t ", " f "), **KEYS)
    db.execute("update daily set total = total * (1 + 1e-13)")
    tables.create("daily", "select day, sum(v) as total, 1 as one from f group by day", **KEYS)
    assert (column(db, "one"), kept_rows(db, tables)) == (ALL, 0)


@pytest.mark.parametrize("breakage", ["drop table texts", "update texts set v = 'x'"])
def test_all_frozen_rows_are_kept_if_the_earlier_query_no_longer_runs(db, tables, breakage):
    db.execute("create table texts as select day, v::text as v from t")
    tables.create("daily", "select day, sum(v::int) as total from texts group by day", **KEYS)
    db.execute(breakage)
    tables.create("daily", DAILY.replace("(v)", "(v * 2)"), **KEYS)
    assert (column(db), kept_rows(db, tables)) == ([2, *ALL[1:]], 9)


@pytest.mark.parametrize(
    ("sql", "keys", "message"),
    [
        (
            "select day, [sum(v)] as total from t group by day",
            KEYS,
            r"total would become HUGEINT\[\], which cannot hold",
        ),
        (
            "select day as d, sum(v) as total from t group by day",
            KEYS | {"partition_by": "d"},
            "without the column day",
        ),
        (DAILY, KEYS | {"partition_active_time": "37 days"}, "2 frozen rows .* would no longer be frozen"),
        (DAILY + " having true", KEYS | {"partition_active_time": "37 days"}, "2 frozen rows .* no longer be frozen"),
    ],
)
def test_a_deploy_that_would_lose_rows_changes_nothing(db, tables, daily, sql, keys, message):
    with pytest.raises(DynamicTableError, match=f"main.daily: .*{message}"):
        tables.create("daily", sql, **keys)
    assert (column(db), actions(tables.refresh())) == (ALL, {"daily": "no_change"})


@pytest.mark.parametrize(
    "remove", [lambda tables: tables.create("daily", DAILY), lambda tables: tables.drop("daily")], ids=["keys", "drop"]
)
def test_what_removes_frozen_rows_says_how_many(db, tables, daily, caplog, remove):
    remove(tables)
    assert "main.daily: removed 4 frozen rows that cannot be computed again" in caplog.text
    assert not rows(db, "from duckdb_tables() where table_name ^@ 'kept_'")


@pytest.mark.parametrize(
    "change",
    [
        "alter table daily add column remark text",
        "alter table daily rename column total to amount",
        "alter table daily alter total type double",
        "create or replace table daily as select total, day from daily",
    ],
)
def test_ddl_by_hand_is_undone_and_loses_nothing(db, tables, daily, change):
    db.execute(change)
    assert actions(tables.refresh()) == {"daily": "full"}
    assert rows(db, "describe daily") == rows(db, f"describe {DAILY}")
    assert (column(db), kept_rows(db, tables)) == (ALL, PURGED)


def test_a_table_without_its_partition_column_is_left_as_it_is(db, tables, daily):
    db.execute("alter table daily drop column day")
    with pytest.raises(DynamicTableError, match="altered by hand.*Undo that"):
        tables.refresh(full=True)
    assert rows(db, "select count(*) from daily") == [(10,)]


def test_comments_and_indexes_outlast_a_change_of_columns(db, tables, caplog):
    tables.create("copy", "from t")
    db.execute("comment on table copy is 'a'; comment on column copy.day is 'b'; comment on column copy.v is 'c'")
    db.execute("create index by_day on copy (day); create index by_v on copy (v)")
    db.execute("alter table t add column w int; alter table t drop column v")
    assert actions(tables.refresh()) == {"copy": "full"}
    comments = "select comment from (from duckdb_tables() union all by name from duckdb_columns())"
    assert rows(db, f"{comments} where table_name = 'copy' and comment is not null order by 1") == [("a",), ("b",)]
    assert rows(db, "select index_name from duckdb_indexes()") == [("by_day",)] and "index by_v" in caplog.text


def test_a_backfill_leaves_alone_what_its_difference_does_not_reach(db, tables):
    db.execute("create table price as select 10 as p; create table extras as select day, 7 as total from t")
    tables.create("prices", "from price")
    tables.create("daily", DAILY, **KEYS)
    tables.create("worth", "select day, total * p as total from daily, prices", **KEYS)
    tables.create("both", "select * from daily union all select * from extras", **KEYS)
    db.execute("update price set p = 20; update t set v = 2; delete from extras where day < current_date")
    results = tables.backfill("daily", "day = current_date - 10")
    assert actions(results) == {"prices": "incremental", "daily": "full", "worth": "full", "both": "full"}
    assert column(db, table="worth") == [40, 10, 40, *[10] * 7]
    assert rows(db, 'select total from "both" where day = current_date - 10 order by 1') == [(2,), (7,)]
    assert actions(tables.refresh()) == dict.fromkeys(actions(results), "no_change")


@pytest.mark.parametrize("name", ["daily", "old.earlier"])
@pytest.mark.parametrize("initialize", ["on_create", "on_schedule"])
def test_backfill_from_takes_the_frozen_rows_by_column_name(db, tables, name, initialize):
    db.execute(
        f"create schema old; create table {name} as select 9 as total, 'x' as other, day::timestamp as day from t"
    )
    purge(db)
    tables.create("daily", DAILY, **KEYS, backfill_from=name, initialize=initialize)
    tables.refresh()
    assert (column(db), kept_rows(db, tables)) == ([1] + [9] * 9, 9)
    db.execute("insert into t values (current_date, 1)")
    assert actions(tables.refresh()) == {"daily": "incremental"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"backfill_from": "t"}, "takes only frozen rows"), (KEYS | {"backfill_from": "nowhere"}, "does not exist")],
)
def test_backfill_from_needs_frozen_rows_and_a_table(tables, keys, message):
    with pytest.raises(DynamicTableError, match=f"main.daily: backfill_from.* {message}"):
        tables.create("daily", DAILY, **keys)


@pytest.mark.parametrize(
    ("keys", "options", "message"),
    [
        ({}, {"protected": True}, "4 rows .* freeze them .* backfill_from: 'daily'"),
        (KEYS, {}, "4 rows .* set backfill_from: 'daily'.*--full-refresh"),
        (KEYS | {"initialize": "on_schedule"}, {}, "4 rows"),
        (
            KEYS | {"backfill_from": "daily", "partition_active_time": "37 days"},
            {"protected": True},
            "2 rows .* Freeze",
        ),
    ],
)
def test_converting_a_table_is_refused_where_it_would_lose_rows(db, tables, keys, options, message):
    db.execute(f"create table daily as {DAILY}")
    purge(db)
    with pytest.raises(DynamicTableError, match=f"main.daily: the table that it would replace holds {message}"):
        tables.deploy("daily", DAILY, parse_config("daily", keys), **options)
    assert column(db) == ALL


def test_converting_a_table_that_loses_nothing(db, tables):
    db.execute(f"create table daily as {DAILY}; insert into t values (current_date + 1, 1)")
    tables.deploy("daily", DAILY, parse_config("daily", {}), protected=True)
    assert_equals_query(db, "daily", DAILY)


def test_a_key_that_does_not_match_its_format_is_refused_whenever_it_arrives(db, tables):
    db.execute("create table s as select strftime(day, '%Y%m%d') as day, v from t")
    sql, keys = DAILY.replace(" t ", " s "), KEYS | {"partition_time_format": "YYYYMMDD"}
    with pytest.raises(DynamicTableError, match="main.daily: .*does not match partition_time_format YYYY-MM-DD"):
        tables.create("daily", sql, **keys | {"partition_time_format": "YYYY-MM-DD"})
    tables.create("daily", sql, **keys)
    db.execute("insert into s values ('1999-12-31', 1), (null, 1)")
    with pytest.raises(DynamicTableError, match="'1999-12-31', which does not match"):
        tables.refresh()
    db.execute("delete from s where day like '1999%'")
    assert actions(tables.refresh()) == {"daily": "incremental"}
    assert_equals_query(db, "daily", sql)


def test_frozen_where_is_immutable_where(db, tables):
    tables.create("daily", DAILY, frozen_where="day < current_date")
    assert DynamicTables(db).definition("daily").config.immutable_where == "day < current_date"


def test_a_kept_row_whose_key_moved_in_the_source_is_not_counted_twice(db, tables, daily):
    db.execute("update t set day = day - 1 where day = current_date - 10")
    tables.create("daily", "select day, sum(v) as total, 1 as one from t group by day", **KEYS)
    assert (column(db), kept_rows(db, tables)) == (ALL, PURGED + 1)


@pytest.mark.parametrize("change", ["drop column v", "rename column v to w"])
def test_a_column_that_goes_with_no_edit_of_the_model_does_not_take_kept_values_along(db, tables, change):
    tables.create("daily", "from t", **KEYS)
    purge(db)
    db.execute(f"alter table t {change}")
    with pytest.raises(DynamicTableError, match="main.daily: its query no longer gives the column v, in which 4"):
        tables.refresh()
    assert column(db, "v") == ALL


def test_a_macro_that_freezes_fewer_rows_loses_none(db, tables):
    db.execute("create macro is_old(day) as day < current_date - 2")
    tables.create("daily", DAILY, immutable_where="is_old(day)")
    purge(db)
    db.execute("create or replace macro is_old(day) as day < current_date - 37")
    with pytest.raises(DynamicTableError, match="2 frozen rows .* would no longer be frozen"):
        tables.refresh()
    assert column(db) == ALL


@pytest.mark.parametrize("where", ["total = 1 and day = current_date - 10", "total = 5"])
def test_a_backfill_by_a_measure_replaces_whole_groups(db, tables, daily, where):
    db.execute("update t set v = 5 where day = current_date - 10")
    tables.backfill("daily", where)
    assert column(db) == [1, 1, 5, *ALL[3:]]


def test_a_column_that_never_repeats_does_not_widen_a_backfill(db, tables):
    tables.create("daily", DAILY, **KEYS)
    db.execute("create table price as select 1 as p")
    sql = "select day, total * p as total, random() as noise from daily, price"
    tables.create("noisy", sql, **KEYS | {"refresh_mode": "auto"})
    db.execute("update price set p = 7; update t set v = 2")
    tables.backfill("daily", "day = current_date - 10")
    assert column(db, table="noisy") == [14, 1, 14, *ALL[3:]]


def test_a_unique_index_that_new_columns_break_fails_only_its_table(db, tables):
    tables.create("copy", "from t")
    tables.create("daily", DAILY)
    db.execute("create unique index one_a_day on copy (day); alter table t add column w int; insert into t from t")
    with pytest.raises(DynamicTableError, match="main.copy: its unique index one_a_day would hold .* twice"):
        tables.refresh()
    assert (column(db, "v", "copy"), column(db)) == (ALL, [2] * 10)
