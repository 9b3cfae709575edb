"""A refresh does not grow with the square of the rows under one key, nor with that of the aggregates."""

import json

import pytest

from dynamic_tables.engines.duckdb import sorted_joins
from dynamic_tables.engines.duckdb.session import DuckDBSession
from sql.row_counts import counted_refresh
from support import actions, assert_equals_query

ROWS = 2_400
WITHIN = "a.k = b.k and x >= y and x < y + 2"
JOINS = {
    "asof": "select x, y from a asof left join b on a.k = b.k and x >= y",
    "inner": "select x, y from a join b on a.k = b.k and x between y and y + 1",
    "left": f"select x, y from a left join b on {WITHIN}",
    "semi": f"select x from a semi join b on {WITHIN}",
    "semi_without_key": "select x from a where exists (from b where x between y and y + 1)",
    "anti": "select x from a anti join b on a.k = b.k and y > x",
    "mark": f"select x, exists (from b where {WITHIN}), exists (from b where a.k = b.k and x > y) from a",
}
COMPUTED_KEYS = {
    "groups": "select x % 2 as k, median(x) as middle from a group by 1",
    "partitions": "select x, rank() over (partition by x % 2 order by x) as place from a",
    "semi": "select x from a where x % 3 in (select k from b)",
    "anti": "select x from a anti join b on x % 3 = b.k",
    "mark": "select x, exists (from b where b.k = x % 3 and b.k = a.k) as found from a",
    "on_the_right": "select x from a semi join b on a.k = y % 2",
    "over_groups": "select x, middle from a join (select y % 2 as j, median(y) as middle from b group by 1) on j = k",
}


def compared_pairs(operator):
    """At most, by the joins that test an inequality without sorting. All rows here have one key."""
    below = operator.get("children", ())
    conditions = str(operator.get("extra_info", {}))
    compares = "JOIN" in operator["type"] and operator["type"] not in ("IE_JOIN", "ASOF_JOIN")
    is_by_pair = compares and any(symbol in conditions for symbol in ("<", ">", "BETWEEN"))
    own = produced(below[0]) * produced(below[1]) if is_by_pair else 0
    return own + sum(map(compared_pairs, below))


def produced(operator):
    return operator.get("intermediate_rows", 0) or sum(
        map(produced, operator.get("children", []) * (operator["type"] == "UNION"))
    )


@pytest.fixture
def profiles(monkeypatch):
    """Of the statements that refreshes run."""
    seen, fetch = [], DuckDBSession.fetch

    def profiled(session, sql, *parameters):
        if not sql.startswith("CREATE TEMP"):
            return fetch(session, sql, *parameters)
        session.connection.execute("pragma enable_profiling = 'no_output'")
        rows = fetch(session, sql, *parameters)
        seen.extend(json.loads(session.connection.get_profiling_information(format="json"))["operator"])
        return rows

    monkeypatch.setattr(DuckDBSession, "fetch", profiled)
    return seen


@pytest.mark.parametrize("sql", COMPUTED_KEYS.values(), ids=COMPUTED_KEYS)
def test_work_follows_the_rows_under_one_computed_key(db, tables, sql):
    db.execute("create table a (k int, x int); create table b (k int, y int)")
    tables.create("result", sql, refresh_mode="incremental")
    db.execute("; ".join(f"insert into {table} select range % 2, range from range({ROWS})" for table in "ab"))
    action, processed, inserted, _ = counted_refresh(tables)["result"]
    assert action == "incremental" and inserted > 0
    assert processed < ROWS * 100
    assert_equals_query(db, "result", sql)


def test_keys_that_only_the_join_tells_apart_both_match(db, tables):
    db.execute("set default_collation = nocase; create table a as from (values ('a'), ('A'), ('b')) t(x)")
    db.execute("create table b (y varchar)")
    tables.create("result", 'select x from a semi join b on x collate "binary" = y', refresh_mode="incremental")
    db.execute("insert into b values ('a'), ('A'), ('B')")
    assert tables.refresh("result")[0].action == "incremental"
    assert sorted(db.execute("from result").fetchall()) == [("A",), ("a",)]


@pytest.mark.parametrize("sql", JOINS.values(), ids=JOINS)
def test_many_changes_under_one_key_are_not_compared_with_every_row(db, tables, profiles, sql):
    for table, column in (("a", "x"), ("b", "y")):
        db.execute(f"create table {table} as select 1 as k, nullif(range * 4, 8) as {column} from range({ROWS})")
    tables.create("result", sql, refresh_mode="incremental")
    db.execute("update a set x = x + 1 where x % 8 = 0; update b set y = y - 1 where y % 12 > 0")
    profiles.clear()
    assert actions(tables.refresh()) == {"result": "incremental"}
    assert profiles and sum(map(compared_pairs, profiles)) < 10 * ROWS
    assert_equals_query(db, "result", sql)


@pytest.mark.parametrize("sql", JOINS.values(), ids=JOINS)
def test_a_join_that_sorts_keeps_the_nulls_in_other_columns(db, tables, monkeypatch, sql):
    monkeypatch.setattr(sorted_joins, "_NEAREST_ROWS", 0)
    monkeypatch.setattr(sorted_joins, "_RANGE_ROWS", 0)
    db.execute("create table a as select 1 as k, range as x, nullif(range % 2, 0) as note from range(20)")
    db.execute("create table b as select 1 as k, range * 2 as y from range(9)")
    tables.create("result", sql := sql.replace("select x", "select note, x"))
    db.execute("insert into a select k, x + 1, note from a; update b set y = y + 3")
    assert actions(tables.refresh()) == {"result": "incremental"}
    assert_equals_query(db, "result", sql)


@pytest.mark.parametrize(
    "item", ["max(c{})", "avg(c{}::double)", "sum(c{}) filter (k > 0)", "sum(c{}) over (order by k)"]
)
def test_ten_times_the_aggregates_is_ten_times_the_sql_and_no_more_statements(db, tables, item):
    db.execute(f"create table t as select 1 as k, {', '.join(f'1 as c{n}' for n in range(10, 60))}")
    merges = []
    for count in (5, 50):
        items = ", ".join(f"{item.format(n)} as r{n}" for n in range(10, 10 + count))
        tables.create("result", f"select k, {items} from t" + " group by k" * ("over" not in item))
        merges.append(tables.explain("result").merge_sql)
    assert len(merges[1]) < 10 * len(merges[0]) and merges[1].count(";\n") == merges[0].count(";\n")
    # DuckDB gives each aggregate with a FILTER a buffer for the arguments of all.
    assert "FILTER (" not in merges[1]
