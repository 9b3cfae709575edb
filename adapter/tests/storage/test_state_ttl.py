import pytest

from support import actions, assert_equals_query, internal_tables, rows


@pytest.fixture
def later(monkeypatch):
    import time

    real, ahead = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: real() + ahead[0])
    return lambda seconds: ahead.__setitem__(0, ahead[0] + seconds)


def kept_keys(db):
    (touched,) = [name for name in internal_tables(db) if name.endswith("_touched")]
    state = max(name for name in internal_tables(db) if name.startswith("state_") and name != touched)
    return sorted({row[0] for row in rows(db, f"select k_1 from _dynamic_tables.{state}")}, key=str)


@pytest.mark.parametrize(
    "sql",
    [
        "select k, sum(v) as s, min(v) as low from t group by k having count(*) > 1",
        "select k as key, median(v) as m, sum(v / 3) as f from t group by k",
        "select k, count(distinct v) as n from t group by k",
        "select k, v, rank() over (partition by k order by v) as r from t qualify r < 3",
    ],
)
def test_idle_state_goes_and_a_late_row_is_still_right(db, tables, later, sql):
    db.execute("create table t as select nullif(i % 4, 3) as k, i as v from range(12) r(i)")
    tables.create("result", sql, state_ttl="1 hour", refresh_mode="incremental")
    later(2000)
    db.execute("insert into t values (0, 50)")
    tables.refresh()
    later(2000)
    assert actions(tables.refresh()) == {"result": "no_change"}
    assert kept_keys(db) == [0]
    for change in ("insert into t values (1, -1), (0, -1), (null, -1), (9, 1)", "delete from t where k = 2 or v < 0"):
        db.execute(change)
        assert actions(tables.refresh()) == {"result": "incremental"}
        assert_equals_query(db, "result", sql)


@pytest.mark.parametrize("change", ["delete from t where k = 1", "update t set v = -v where k = 1"])
def test_an_idle_key_that_leaves_no_active_row_is_deleted(db, tables, later, change):
    db.execute("create table t as select range % 2 as k, range as v from range(6)")
    tables.create("result", "select k, sum(v) as s from t group by k", state_ttl="1 hour", immutable_where="s < 0")
    later(4000)
    tables.refresh()
    db.execute(change)
    assert actions(tables.refresh()) == {"result": "incremental"}
    assert rows(db, "from result") == [(0, 6)]
