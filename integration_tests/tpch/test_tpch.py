import duckdb
import pytest

from integration_tests import tpch

CONTENTS = """select (select count(*) from orders), (select sum(hash(orders)) from orders),
    (select sum(hash(lineitem)) from lineitem)"""


def loaded():
    connection = duckdb.connect()
    tpch.load(connection, tpch.generate(0.01))
    return connection


def test_every_query_finds_rows():
    connection = loaded()
    queries = tpch.queries()
    assert list(queries) == [f"q{number:02}" for number in range(1, 23)]
    assert [name for name, sql in queries.items() if not connection.execute(sql).fetchall()] == []


@pytest.mark.parametrize("pattern", ["mixed", "append", "scattered"])
def test_batches_change_what_they_report(pattern):
    connection = loaded()
    changes = tpch.ChangeGenerator(connection, 0.01, pattern)
    for _ in range(5):
        connection.execute("create or replace table before as from orders")
        batch = changes.apply()
        inserted, updated, deleted, total = connection.execute(
            """select count(*) - count(old.o_orderkey), count_if(old.o_totalprice <> new.o_totalprice),
                count(*) - count(new.o_orderkey), count(old.o_orderkey)
            from before as old full join orders as new using (o_orderkey)"""
        ).fetchone()
        assert (inserted, updated, deleted) == (batch.inserted, batch.updated, batch.deleted)
        assert inserted + updated + deleted == pytest.approx(total * 0.01, rel=0.1)
    keys = connection.execute("select o_orderkey from orders order by 1").fetchall()
    assert keys == connection.execute("select distinct l_orderkey from lineitem order by 1").fetchall()


def test_the_seed_decides_the_batches():
    def contents(seed):
        connection = loaded()
        changes = tpch.ChangeGenerator(connection, 0.01, seed=seed)
        changes.apply()
        changes.apply()
        return connection.execute(CONTENTS).fetchone()

    assert contents(1) == contents(1) != contents(2)
