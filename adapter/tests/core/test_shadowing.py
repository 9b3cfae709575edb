"""Macros that share a name with another macro, or with one of DuckDB's own functions."""

import pytest

from dynamic_tables.refresh import planning
from support import actions, assert_equals_query, rows, shadow

INSERT = "insert into main.t values (9, 'Ab9')"


@pytest.fixture(autouse=True)
def source(db, monkeypatch):
    monkeypatch.setattr("dynamic_tables.engines.duckdb.shadowing._TRUSTED_SECONDS", -1)
    db.execute(
        "create schema u; create schema w; create table t as select i as k, 'Ab' || i as n from range(1, 4) r(i)"
    )


@pytest.mark.parametrize(
    "sql",
    [
        "select k % 2 as g, sum(k / 4) as s, avg(k::decimal(9, 2)) as a, stddev(k) as d from t group by 1",
        "select k % 2 as g from t intersect all select k % 3 from t",
        "select k, sum(k) over (order by k range between 2 preceding and current row) as s from t",
        "select n collate nocase as n from t",
    ],
)
def test_a_merge_does_not_call_them(db, tables, sql):
    shadow(db, "round", "sign", "least", "greatest", "power", "sqrt", "encode", "range", "rank", "lower")
    db.execute("insert into t select i, 'x' from generate_series(10, 500) r(i)")
    tables.create("result", sql, refresh_mode="incremental")
    for change in (INSERT, "update t set k = 600, n = 'AB2' where k = 2", "delete from t where k = 499"):
        db.execute(change)
        assert actions(tables.refresh()) == {"result": "incremental"}
        assert_equals_query(db, "result", sql)
        assert tables.verify("result")


@pytest.mark.parametrize(
    ("macros", "view", "call", "path", "action"),
    [
        ("f(x) as x + 1; u.f(x) as x + 1", "u.v", "f(k)", "main", "incremental"),
        ("upper(x) as 'm' || x", "main.v", "upper(n)", "u", "incremental"),
        ("w.f(x) as 1; u.f(x) as 2", "w.v", "f(k)", "main,w", "incremental"),
        ("f(x) as 1; u.f(x) as 2", "u.v", "k.f()", "main", "full"),
        ("u.upper(x) as 'u'", "u.v", "n.upper()", "main", "full"),
        ("f(x) as 1; u.f(x) as 2", "w.v", "f(k)", "u", "full"),
        ("f(x) as 1; u.f(x) as 2", "w.v", "f(k)", "w,u", "full"),
        ("f(x, y := 1) as y; u.f(x, y := 2) as y", "u.v", "f(k)", "main", "full"),
        ("u.string_split(a, b) as ['m']", "u.v", "split_part(n, 'b', 1)", "main", "full"),
    ],
)
def test_a_view_is_merged_if_its_calls_mean_the_same_outside_it(db, tables, macros, view, call, path, action):
    for macro in macros.split(";"):
        db.execute(f"create macro {macro}")
    db.execute(f"create view {view} as select {call} as v from main.t; set search_path = '{path}'")
    tables.create("main.result", f"from {view}")
    db.execute(INSERT)
    assert [result.action for result in tables.refresh()] == [action]
    assert_equals_query(db, "main.result", f"from {view}")


@pytest.mark.parametrize(
    ("macro", "call"), [("u.range", "range"), ("u.range", "u.range"), ("range", "system.main.range")]
)
def test_a_table_macro_stands_only_for_the_calls_that_find_it(db, tables, macro, call):
    db.execute(f"create macro {macro}(a) as table select 7::bigint")
    sql = f"select k, m from t, {call}(2) r(m)"
    tables.create("result", sql)
    db.execute(INSERT)
    assert actions(tables.refresh()) == {"result": "incremental"}
    assert_equals_query(db, "result", sql)


@pytest.mark.parametrize(
    ("sql", "macro"),
    [
        ("from u.v", "u.upper(x) as 'u'"),
        ("select geomean(k) as v from t", "geomean(x) as max(x)::double"),
        ("select k, m from t, generate_series(1, 2) r(m)", "generate_series(a, b) as table select 7::bigint"),
        ("select split_part(n, 'b', 1) as v from t", "string_split(a, b) as ['m']"),
        ("from t order by k limit length('a')", "length(x) as 5"),
        ("select lower (n) as v from t", "lower(x) as 'm'"),
    ],
)
def test_a_new_one_rebuilds_the_tables_that_reach_it(db, tables, sql, macro):
    db.execute("create view u.v as select upper(n) as v from main.t")
    tables.create("result", sql)
    tables.create("plain", "from t")
    before = rows(db, "from result order by all")
    db.execute(f"create macro {macro}")
    assert actions(tables.refresh()) == {"result": "full", "plain": "no_change"}
    assert_equals_query(db, "result", sql)
    assert rows(db, "from result order by all") != before
    db.execute(f"drop macro {'table' * ('as table' in macro)} {macro.partition('(')[0]}")
    assert actions(tables.refresh()) == {"result": "full", "plain": "no_change"}
    assert rows(db, "from result order by all") == before
    assert actions(tables.refresh()) == {"result": "no_change", "plain": "no_change"}


def test_a_plan_that_was_stored_without_them_stays_if_it_is_right(db, tables, monkeypatch):
    db.execute("create macro upper(x) as 'm' || x")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(planning, "_shadowing_macros", lambda *_: {})
        tables.create("result", "select upper(n) as v from t")
    db.execute(INSERT)
    assert actions(tables.refresh()) == {"result": "incremental"}
    assert_equals_query(db, "result", "select upper(n) as v from t")
