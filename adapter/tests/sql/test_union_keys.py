"""A UNION whose member is NULL is a key like any other, though it does not equal itself."""

import pytest

from support import assert_equals_query

QUERIES = [
    "select x, sum(i) as total from a group by x",
    "select x, median(i) as middle from a group by x",
    "select i, count(*) over (partition by x) as n from a",
    "select distinct on (x) i from a order by x, i",
]


@pytest.mark.parametrize("query", QUERIES)
def test_its_group_takes_changes(db, tables, query):
    db.execute("create table a (i int, x union(n int, s text))")
    db.execute("insert into a select range, union_value(n := null::int) from range(3); insert into a values (7, 1)")
    tables.create("result", query, refresh_mode="incremental")
    db.execute("delete from a where i = 0")
    assert tables.refresh("result")[0].action == "incremental"
    assert_equals_query(db, "result", query)
