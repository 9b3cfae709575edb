"""Where a query may choose among ties, `verify` accepts any valid choice, and nothing else."""

import pytest

from support import actions

OVER = "over (partition by k order by score)"
QUERIES = {
    "row_number": f"select k, name, row_number() {OVER} as n from t",
    "unpartitioned": "select k, upper(name) as name, row_number() over (order by score) as n from t",
    "latest": f"select k, name from t qualify row_number() {OVER} = 1",
    "all_but_the_latest": f"select k, name from t qualify row_number() {OVER} > 1",
    "second": f"select k, name from t qualify row_number() {OVER} = 2",
    "offset": "select k, name from t order by score limit 2 offset 3",
    "beside_a_float": "select name, sum(k / 7) as f, row_number() over (order by count(*)) as n from t group by name",
    "by_a_float": f"select '' as name, f, row_number() {OVER} as n from (select *, hash(name)::double as f from t)",
    "collected_peers": "select name, string_agg(name) over (order by score range 1 preceding) as names from t",
    "repeats": "select k, string_agg(right(name, 1) < '5', ',' order by score) as name from t group by k",
    "distinct_on": "select distinct on (k) k, name from t order by k, score",
    "ntile": f"select k, name, ntile(2) {OVER} as n from t",
    "lag": f"select k, name, lag(name) {OVER} as earlier, row_number() {OVER} as n from t",
    "first_value": f"select k, name, first_value(name) {OVER} as earliest from t",
    "limit": "select k, name from t order by score limit 2",
    "picked": "select k, arg_min(name, score) as name, any_value(name) as other from t group by k",
    "collected": "select k, string_agg(name, '; ') as name, list(name order by score) as names from t group by k",
}
HIDDEN = {"counted": f"select name, count(*) as n from (from t qualify row_number() {OVER} = 1) group by name"}


@pytest.mark.parametrize(
    ("sql", "refresh_mode"),
    [pytest.param(sql, "auto", id=name) for name, sql in (QUERIES | HIDDEN).items()]
    + [pytest.param(sql, "full", id=f"{name} without state") for name, sql in QUERIES.items()],
)
def test_ties(db, tables, sql, refresh_mode):
    db.execute("create table t as select i % 3 as k, 'name ' || i as name, i // 18 as score from range(24) r(i)")
    tables.create("result", sql, refresh_mode=refresh_mode)
    db.execute("create or replace table t as from t order by name desc")
    assert actions(tables.refresh()) == {"result": "no_change"}
    check = tables.verify("result")
    assert (check.ok, check.missing_rows, check.extra_rows) == (True, 0, 0) and "ties" in check.detail

    db.execute("update result set name = 'wrong' where rowid = (select min(rowid) from result)")
    assert not tables.verify("result")
    tables.refresh(full=True)
    db.execute("update t set name = name || '!'")
    assert not tables.verify("result")


@pytest.mark.parametrize("refresh_mode", ["auto", "full"])
@pytest.mark.parametrize("edit", ["set n = 1 where n = 2", "set n = 4 - n where n in (1, 3)"], ids=["twice", "swapped"])
def test_a_number_that_no_order_gives(db, tables, refresh_mode, edit):
    db.execute("create table t as from (values (1, 'a', 0), (1, 'b', 0), (1, 'c', 1)) t(k, name, score)")
    tables.create("result", QUERIES["row_number"], refresh_mode=refresh_mode)
    db.execute(f"update result {edit}")
    assert not tables.verify("result")


@pytest.mark.parametrize(
    ("sql", "edit"),
    [
        ("select id, rank() over (order by o rows unbounded preceding) as x from t", "2 where id = 2"),
        ("select id, row_number() over (order by o) as x, ntile(3) over (order by o) from t", "3 - x where id < 3"),
        ("select string_agg(v) as x from t", "'d,a,b,c'"),
        ("select list(v order by o) as x from t", "['c,d', 'a', 'b']"),
        ("select o, (select id from t i where i.o = t.o order by id limit 1 offset 1) as x from t", "7"),
    ],
)
def test_a_value_that_no_order_gives(db, tables, sql, edit):
    db.execute("create table t as from (values (1, 1, 'a'), (2, 1, 'b'), (3, 2, 'c,d')) t(id, o, v)")
    tables.create("result", sql, refresh_mode="full")
    db.execute(f"update result set x = {edit}")
    assert not tables.verify("result")
