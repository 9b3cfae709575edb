import time

import pytest

from dynamic_tables import DynamicTableError
from support import actions, assert_equals_query, internal_tables, rows

DAILY = "select day, sum(v) as total from t group by day"
ACTIVE = {"partition_by": "day", "partition_active_time": "3 days", "refresh_mode": "incremental"}


@pytest.fixture(autouse=True)
def source(db):
    db.execute("create table t as select current_date - (i * 10)::int as day, 1 as v from range(10) r(i)")


def totals(db, table="daily"):
    return [total for (total,) in rows(db, f"select total from {table} order by day desc")]


def state_rows(db):
    states = [name for name in internal_tables(db) if name.startswith("state_")]
    return sum(rows(db, f"select count(*) from _dynamic_tables.{name}")[0][0] for name in states)


@pytest.mark.parametrize("config", [ACTIVE, {"immutable_where": "day < current_date - 3"}])
def test_frozen_rows_stay_keep_no_state_and_late_changes_are_counted(db, tables, config):
    tables.create("daily", DAILY, **config)
    assert (totals(db), state_rows(db)) == ([1] * 10, 1)
    db.execute("insert into t select day, 5 from t where day > current_date - 25")
    assert actions(tables.refresh()) == {"daily": "incremental"}
    assert totals(db) == [6] + [1] * 9
    assert tables.status()[0].late_rows == 2
    check = tables.verify("daily")
    assert (check.ok, check.frozen_differences) == (True, 4)
    db.execute("update daily set total = 0 where day = current_date")
    assert not tables.verify("daily").ok


@pytest.mark.parametrize("refresh_mode", ["incremental", "full"])
def test_frozen_rows_outlive_their_source_rows_and_a_rebuild(db, tables, refresh_mode):
    tables.create("daily", DAILY, **ACTIVE | {"refresh_mode": refresh_mode})
    db.execute("delete from t where day < current_date; update t set v = 2")
    assert actions(tables.refresh(full=True)) == {"daily": "full"}
    assert totals(db) == [2] + [1] * 9


def test_a_join_and_a_window_under_frozen_rows(db, tables):
    db.execute("create table rates as select 1 as v, 10 as rate")
    sql = "select day, sum(rate) over (partition by day) as total from t left join rates using (v)"
    tables.create("daily", sql, **ACTIVE)
    db.execute("update rates set rate = 20")
    assert actions(tables.refresh()) == {"daily": "incremental"}
    assert (totals(db), state_rows(db)) == ([20] + [10] * 9, 1)


def test_a_partition_freezes_as_time_passes(db, tables):
    db.execute("create table e as select localtimestamp + interval 1 hour as day, 1 as v")
    db.execute("insert into e values (localtimestamp, 1)")
    tables.create("daily", DAILY.replace(" t ", " e "), partition_by="day", partition_active_time="1 second")
    time.sleep(1.1)
    db.execute("update e set v = 2")
    assert actions(tables.refresh()) == {"daily": "incremental"}
    assert (totals(db), state_rows(db)) == ([2, 1], 1)


@pytest.mark.parametrize(
    ("key", "spelling"), [("strftime(day, '%Y%m%d')::int", "YYYYMMDD"), ("strftime(day, '%Y-%m-%d')", "YYYY-MM-DD")]
)
def test_text_and_integer_keys(db, tables, key, spelling):
    tables.create(
        "daily", f"select {key} as day, sum(v) as total from t group by 1", **ACTIVE, partition_time_format=spelling
    )
    db.execute("update t set v = 2")
    assert actions(tables.refresh()) == {"daily": "incremental"}
    assert totals(db) == [2] + [1] * 9


def test_backfill_corrects_its_region_through_every_layer(db, tables):
    tables.create("daily", DAILY, **ACTIVE)
    tables.create(
        "doubled", "select day + 1 as d, sum(total * 2) as total from daily group by 1", immutable_where="d < today()"
    )
    tables.create("overall", "select sum(total) as total from doubled")
    db.execute("update t set v = 3")
    tables.refresh()
    results = tables.backfill("daily", where="day = current_date - 10")
    assert actions(results) == {"daily": "full", "doubled": "full", "overall": "incremental"}
    assert (results[0].rows_inserted, results[0].rows_deleted) == (1, 1)
    assert totals(db) == [3, 3] + [1] * 8
    assert rows(db, "from overall") == [(28,)]
    tables.backfill("daily", where="true")
    assert rows(db, "from overall") == [(60,)]
    assert [status.late_rows for status in tables.status()] == [0, 0, 0]
    db.execute("insert into t values (current_date, 1)")
    assert set(actions(tables.refresh()).values()) == {"incremental"}


def test_new_sql_or_no_more_freezing_computes_every_row(db, tables):
    tables.create("daily", DAILY, **ACTIVE)
    tables.create("daily", DAILY.replace("sum(v)", "sum(v * 2)"), **ACTIVE)
    assert totals(db) == [2] * 10
    db.execute("update t set v = 4")
    tables.refresh()
    tables.create("daily", DAILY.replace("sum(v)", "sum(v * 2)"))
    assert_equals_query(db, "daily", DAILY.replace("sum(v)", "sum(v * 2)"))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"immutable_where": "dya < today()"}, "Did you mean day"),
        ({"immutable_where": "true) or (true"}, "cannot be used"),
        ({"immutable_where": "true; select 1"}, "exactly one"),
        ({"immutable_where": "random() < 0.5"}, "same answer"),
        ({"immutable_where": "total"}, "not true or false"),
        ({"immutable_where": "day in (select day from t)"}, "own columns"),
        ({"partition_by": "total", "partition_active_time": "1 day"}, "Set partition_time_format"),
        ({"cluster_by": "nope"}, "not a column of the model"),
    ],
)
def test_bad_config_is_refused(tables, config, message):
    with pytest.raises(DynamicTableError, match=f"main.daily: .*{message}"):
        tables.create("daily", DAILY, **config)
    assert tables.status() == []
