"""DuckDB takes a left join to have no rows if statistics show that nothing on its right matches.

It then drops a LIMIT above it, finds EXISTS false, and gets sums wrong. Its own answers are therefore no reference.
"""

import pytest

from support import assert_equals_query, rows

JOIN = "items left join marks on id = item and item >= 50000"
STEPS = [
    "insert into items select id + 10000, big, price from items where id < 100",
    "delete from items where id < 500",
    "insert into marks values (60000); insert into items values (-1, 1, 1)",
]
QUERIES = [
    f"select id from {JOIN} order by id limit 6000",
    f"select n from few semi join (select id from {JOIN}) on true",
    f"select n from few anti join (select id from {JOIN}) on id > 3",
    f"select sum(big) as total, sum(price) as paid, sum(big / 7) as inexact from {JOIN}",
    f"select id % 2 as odd, avg(big) as mean, avg(price) as paid, max(big) as most from {JOIN} group by 1",
    f"select id % 2 as odd, sum(big) as total, sum(price + 1) as paid, median(id) as middle from {JOIN} group by 1",
    f"select id % 2 as odd, sum(big - id * 2) as total, median(id) as middle from {JOIN} group by 1",
    f"select id % 2 as odd, sum(distinct big order by big) as total, median(id) as middle from {JOIN} group by 1",
    f"select id, sum(big) over (partition by id % 2) as total from {JOIN}",
    f"select id, sum(big) over () as total from {JOIN}",
    f"select id, sum(big) over (order by id, big) as total from {JOIN}",
    f"select id % 100 as k, sum(id % 100) as total from {JOIN} group by 1 having total > 500",
    f"select id % 2 as odd, avg(big) as mean, count(big) as n, median(id) as middle from {JOIN} group by 1",
]


@pytest.fixture(autouse=True)
def sources(db):
    db.execute("create table few as select range as n from range(3); create table marks as select 1 as item")
    db.execute("""create table items as select range as id, 4000000000000000000 + range as big,
        (900000000000000 + range)::decimal(18, 3) as price from range(7000)""")


def refreshes(db, tables, query):
    tables.create("result", query, refresh_mode="incremental")
    yield
    for step in STEPS:
        db.execute(step)
        assert tables.refresh("result")[0].action == "incremental"
        yield


@pytest.mark.parametrize("query", QUERIES)
def test_its_rows_are_those_of_the_unoptimized_query(db, tables, query):
    with db.cursor() as reference:
        reference.execute("set session enable_optimizer = false")
        for _ in refreshes(db, tables, query):
            assert_equals_query(reference, "result", query)


def test_a_limit_without_an_order_holds(db, tables):
    for _ in refreshes(db, tables, f"select id from {JOIN} limit 2"):
        assert rows(db, "select count(*) from result where id in (select id from items)") == [(2,)]
