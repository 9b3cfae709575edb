"""A window without PARTITION BY is computed again from the first changed position. sweep/windows.sql has its forms."""

import duckdb
import pytest

from dynamic_tables import DynamicTables
from dynamic_tables.catalog import plan_json
from dynamic_tables.engines.duckdb.inspector import DuckDBInspector
from dynamic_tables.refresh import cost
from sql.row_counts import counted_refresh
from support import assert_equals_query, internal_tables, rows

NUMBERED = "select id, row_number() over (order by id) as n from t"
CALLS = {
    "numbered": "row_number() over (order by id // 1000, id)",
    "unordered": "row_number() over (order by (select null))",
    "ranked": "rank() over (order by -id desc), dense_rank() over (order by -id desc)",
    "running": "sum(x) over (order by id), avg(x) over (order by id rows unbounded preceding)",
    "neighbours": "lag(x) over (order by id), lead(x, 2) over (order by id)",
    "sliding": "max(x) over (order by id range between 5 preceding and 5 following)",
}


@pytest.fixture
def small_is_large(monkeypatch):
    """So that `auto` goes by the share of the rows that a change reaches, and not by a timing."""
    monkeypatch.setattr(cost, "_FEW_CHANGES", 10)
    monkeypatch.setattr(cost, "_NEGLIGIBLE_SECONDS", 0)


def refreshed(tables):
    (result,) = tables.refresh()
    return result


def work_of_late_change(size):
    with duckdb.connect(config={"threads": 1}) as db:
        tables = DynamicTables(db)
        db.execute(f"create table t as select range as id, range % 10 as x from range(-{size}, 0)")
        tables.configure_source("t", change_capture="binlog")
        for name, calls in CALLS.items():
            tables.create(name, f"select id, {calls} from t")
        db.execute("insert into t values (0, 1), (1, 2); delete from t where id = -3")
        return counted_refresh(tables)


def test_earlier_rows_add_no_work():
    fewer, more = work_of_late_change(110_000), work_of_late_change(220_000)
    assert fewer == more and fewer.keys() == CALLS.keys()
    for action, processed, inserted, _ in fewer.values():
        assert action == "incremental" and 0 < processed < 2_000 and inserted >= 2


@pytest.mark.parametrize("order", ["", "order by 1", "order by id // 10"])
def test_a_new_row_follows_its_ties_and_the_others_keep_their_order(db, tables, order):
    db.execute("create table t as select range as id from range(1, 9)")
    tables.create("result", f"select id, row_number() over ({order}) as n from t")
    before = [id_ for (id_,) in rows(db, "select id from result order by n")]
    db.execute("insert into t values (0)")
    result = refreshed(tables)
    assert (result.action, result.rows_inserted, result.rows_deleted) == ("incremental", 1, 0)
    db.execute(f"delete from t where id = {before.pop(5)}")
    assert "reaches" in refreshed(tables).reason
    assert rows(db, "select n, id from result order by n") == list(enumerate([*before, 0], 1))
    assert tables.verify("result")


def test_tied_rows_keep_one_order_in_all_calls(db, tables):
    db.execute("create table t as select range as id, range // 5 as day from range(15)")
    calls = "row_number() over w as n, lag(id) over w as earlier, last_value(id) over w as latest"
    tables.create("result", f"select id, day, {calls} from t window w as (order by day)")
    db.execute("delete from t where id = 7; insert into t values (-1, 1), (-2, 2), (20, 1)")
    assert refreshed(tables).action == "incremental"
    by_number = "lag(id) over (order by n), arg_max(id, n) over (partition by day)"
    assert rows(db, "select n, earlier, latest from result order by n") == rows(
        db, f"select n, {by_number} from result order by n"
    )


@pytest.mark.parametrize(
    "rest",
    [
        "from t qualify row_number() over (order by day) % 4 = 0",
        "first_value(id) over (order by day range 1 preceding), last_value(id) over (order by day) from t",
        "string_agg(id) over w, arg_min(id, day) over w from t window w as (order by day range 1 preceding)",
        "lag(id) over (order by day), sum(id) over (order by day rows 2 preceding) from t",
    ],
)
def test_verify_accepts_the_stored_order_of_ties(db, tables, rest):
    db.execute("create table t as select range as id, range // 5 as day from range(15)")
    tables.create("result", f"select id, {rest}")
    db.execute("update t set id = -id where id in (5, 10)")
    assert refreshed(tables).action == "incremental" and tables.verify("result")
    db.execute("update result set id = 99 where rowid = (select min(rowid) from result)")
    assert not tables.verify("result")


@pytest.mark.parametrize(
    "setting", ["default_order = 'desc'", "default_null_order = 'nulls_first'", "default_collation = 'nocase'"]
)
def test_the_order_follows_the_settings(db, setting):
    db.execute(f"set global {setting}; create table t as from (values ('a'), ('B'), ('c'), ('D'), (null)) t(name)")
    tables, sql = DynamicTables(db), "select name, rank() over (order by name) from t"
    tables.create("result", sql)
    for names in ("('C'), ('b')", "(null)", "('A')"):
        db.execute(f"insert into t values {names}")
        assert refreshed(tables).action == "incremental"
        assert_equals_query(db, "result", sql)


@pytest.mark.parametrize("capture", ["stream", "binlog", "append_only"])
def test_a_collation_holds_after_the_file_is_opened_again(tmp_path, capture):
    sql, path = "select name, rank() over (order by name) from t", tmp_path / "shop.duckdb"
    with duckdb.connect(path, config={"storage_compatibility_version": "latest"}) as db:
        db.execute("create table t (name varchar collate nocase); insert into t values ('a'), ('B'), ('c'), ('D')")
        DynamicTables(db).configure_source("t", change_capture=capture)
        DynamicTables(db).create("result", sql)
    with duckdb.connect(path) as db:
        db.execute("insert into t values ('E'), ('b')")
        assert refreshed(DynamicTables(db)).action == "incremental"
        assert_equals_query(db, "result", sql)


def test_of_equal_rows_the_identical_one_is_deleted(db, tables):
    db.execute("create table t as from (values (interval 1 month), (interval 30 day), (interval 1 month)) t(span)")
    db.execute("create table u as from t, (values (0e0), (-0e0::double * 1)) v(f)")
    sql = "select span, f::varchar as sign, rank() over (order by f) from u"
    tables.create("result", sql)
    db.execute("delete from u where span::varchar = '30 days' and not signbit(f)")
    assert refreshed(tables).action == "incremental"
    assert_equals_query(db, "result", sql)


@pytest.mark.parametrize(
    ("sql", "reason", "advice"),
    [
        (NUMBERED, "the change reaches 999 of the 1,000 rows of a window", "hash the natural key"),
        ("select id, id / sum(id) over () as n from t", "joined to every row", "a model of its own"),
    ],
    ids=["numbered", "share"],
)
@pytest.mark.parametrize(("refresh_mode", "action"), [("auto", "full"), ("incremental", "incremental")])
def test_a_change_that_reaches_most_rows_says_so(db, tables, small_is_large, sql, reason, advice, refresh_mode, action):
    db.execute("create table t as select range * 2 as id from range(1000)")
    tables.create("result", sql, refresh_mode=refresh_mode)
    db.execute("insert into t values (1)")
    result = refreshed(tables)
    assert result.action == action and reason in result.reason
    assert_equals_query(db, "result", sql)
    assert (advice in str(tables.explain("result").advice)) == (action == "full")


def test_a_new_total_over_all_groups_says_that_it_reaches_them(db, tables):
    db.execute("create table t as select range as id from range(9)")
    tables.create("result", "select id % 3, sum(id) / sum(sum(id)) over () from t group by 1")
    db.execute("insert into t values (9)")
    result = refreshed(tables)
    assert result.action == "incremental" and "joined to every row" in result.reason


def test_early_changes_in_a_row_drop_the_state_and_appends_bring_it_back(db, tables, small_is_large):
    db.execute("create table t as select range as id from range(1000)")
    tables.create("result", NUMBERED)

    def after_insert(id_):
        db.execute(f"insert into t values ({id_})")
        return refreshed(tables).action, any(name.startswith("state_") for name in internal_tables(db))

    assert [after_insert(-n) for n in range(1, 5)] == [("full", True), *[("full", False)] * 3]
    assert [after_insert(1000 + n) for n in range(9)][-1] == ("incremental", True)
    assert_equals_query(db, "result", NUMBERED)


def test_a_table_that_an_earlier_planner_rebuilt_comes_over_with_its_frozen_rows(db, tables):
    db.execute("create table t as select range as id from range(6)")
    with pytest.MonkeyPatch.context() as earlier:
        earlier.setattr(plan_json, "PLANNER_VERSION", plan_json.OLDEST_READABLE)
        earlier.setattr(DuckDBInspector, "takes_cheaper_plans", lambda _: False)
        tables.create("result", "select id, lag(id) over (order by id) as n from t", immutable_where="id < 3")
        assert tables.status("result")[0].mode == "full"
    db.execute("delete from t where id < 2")
    tables = DynamicTables(db)
    assert refreshed(tables).reason.startswith("a new release plans it afresh")
    db.execute("insert into t values (6)")
    assert (refreshed(tables).action, tables.status("result")[0].mode) == ("incremental", "incremental")
    assert rows(db, "from result order by id") == [(0, None), *((id_, id_ - 1) for id_ in range(1, 7))]
