"""The short cuts that only large tables and large changes take."""

import pytest

from dynamic_tables.engines.duckdb import retraction
from dynamic_tables.rules import changes
from support import actions, assert_equals_query, rows

SHOP = """
create table lines as select range // 3 as order_id, range % 5 as part_id, range % 4 as quantity from range(300);
create table orders as select range as id, range % 9 as customer from range(110);
create table parts as select range as id, range % 2 as kind, repeat('a', range) as name from range(4);
"""
CHANGES = [
    "update lines set quantity = quantity + 1 where order_id % 4 = 0",
    """insert into lines values (200, 1, 3), (200, 1, 3), (null, 1, 1), (105, 2, 2); insert into orders values (200, 1);
    delete from lines where order_id < 5; delete from orders where id < 3;
    update orders set customer = 2 where id = 50""",
    "update parts set kind = 1 - kind where id < 2; delete from lines where order_id = 105 or quantity = 0",
]
JOINS = {
    "chain": "select customer, kind from lines join orders o on o.id = order_id join parts p on p.id = part_id",
    "two_keys": "select order_id from lines join orders on id = order_id and customer = part_id",
    "left_join": "select order_id, customer from lines left join orders on id = order_id",
    "padded": "select id, quantity from orders left join lines on id = order_id and quantity > 1",
    "searched": "select quantity from lines join parts on id = part_id where id < 3 and name like '%a%' and kind > 0",
    "semi_join": "select id from orders where exists (from lines where order_id = id and quantity > 2)",
    "anti_join": "from lines a anti join lines b on a.order_id = b.order_id and b.quantity > a.quantity",
}


@pytest.fixture
def all_is_large(monkeypatch):
    monkeypatch.setattr(changes, "_LARGE_CHANGE_ROWS", 1)
    monkeypatch.setattr(retraction, "_SMALL_TABLE_ROWS", 0)


def test_joins_of_changes_that_were_not_netted(db, tables, all_is_large):
    db.execute(SHOP)
    for name, sql in JOINS.items():
        tables.create(name, sql)
    for change in CHANGES:
        db.execute(change)
        assert "full" not in actions(tables.refresh()).values()
        for name, sql in JOINS.items():
            assert_equals_query(db, name, sql)


@pytest.mark.parametrize("sql", ["from t", "select k, day, count(*) as n from t group by all"])
def test_a_pruned_retraction_finds_null_keys_and_single_copies(db, tables, all_is_large, sql):
    db.execute("create table t as select nullif(range % 3, 0) as k, null::date as day from range(12)")
    tables.create("copy", sql)
    db.execute("delete from t where rowid in (0, 1, 4)")
    assert actions(tables.refresh()) == {"copy": "incremental"}
    assert_equals_query(db, "copy", sql)


def test_a_probe_on_two_keys_can_be_negated(db, tables):
    db.execute("create table t as select 1 as a, 1 as b")
    sql = "select a, b, count(*) as n from t group by a, b"
    tables.create("counts", sql, state_ttl="1 hour")
    db.execute("insert into t values (1, 1), (1, 2), (2, 2)")
    assert actions(tables.refresh()) == {"counts": "incremental"}
    assert_equals_query(db, "counts", sql)


def test_a_retraction_by_key_notices_drift(db, tables):
    db.execute("create table t as select range as k from range(3)")
    tables.create("counts", "select k, count(*) as n from t group by k")
    db.execute("update counts set n = 5 where k = 1; insert into t values (1)")
    (result,) = tables.refresh()
    assert (result.action, result.reason[:5]) == ("full", "drift")
    assert rows(db, "select n from counts where k = 1") == [(2,)]


def test_a_rebuild_of_a_large_table_writes_only_what_differs(db, tables, statements):
    db.execute("create table t as select range // 2 as k from range(200000)")
    tables.create("copy", "from t")
    tables.create("total", "select count(*) as n, sum(k) as total from copy")
    db.execute("delete from t where rowid in (10, 150001); insert into t values (-1)")
    statements.clear()
    (rebuilt,) = tables.refresh("copy", full=True)
    assert (rebuilt.action, rebuilt.rows_inserted, rebuilt.rows_deleted) == ("full", 1, 2)
    assert any("unequal_buckets" in sql for sql in statements)
    assert not any(sql.startswith('CREATE OR REPLACE TABLE "memory"."main"."copy"') for sql in statements)
    assert actions(tables.refresh()) == {"copy": "no_change", "total": "incremental"}
    assert tables.verify("copy")
    assert rows(db, "from total") == rows(db, "select count(*), sum(k) from t")


def test_a_parents_net_change_serves_as_it_is(db, tables, statements):
    db.execute("create table t as select range as k, range % 2 as side from range(6)")
    ranked = "select *, rank() over (partition by side order by k) as place from parent"
    tables.create("parent", "from t")
    tables.create("ranked", ranked)
    db.execute("update t set k = 9 where k = 0")
    statements.clear()
    assert actions(tables.refresh()) == {"parent": "incremental", "ranked": "incremental"}
    assert not any("parent_net" in sql for sql in statements)
    assert_equals_query(db, "ranked", ranked)


def test_top_rows_ignore_a_change_below_them_but_not_the_loss_of_the_last(db, tables, statements):
    db.execute("create table t as select range as k from range(10)")
    tables.create("best", "from t order by k desc limit 3")
    db.execute("delete from t where k = 6; insert into t values (0)")
    statements.clear()
    assert actions(tables.refresh()) == {"best": "incremental"}
    assert not any("top_rows" in sql for sql in statements)
    db.execute("delete from t where k = 7")
    assert actions(tables.refresh()) == {"best": "incremental"}
    assert rows(db, "from best order by k") == [(5,), (8,), (9,)]


@pytest.mark.parametrize(("groups", "tests"), [(100, 1), (130_000, 3)])
def test_only_a_large_state_is_probed_by_each_key_alone(db, tables, statements, groups, tests):
    db.execute(f"create table t as select range as a, range % 7 as b from range({groups})")
    tables.create("totals", "select a, b, count(*) as n from t group by all")
    db.execute("insert into t values (1, 1)")
    assert actions(tables.refresh()) == {"totals": "incremental"}
    (taking,) = (sql for sql in statements if "RETURNING" in sql)
    assert taking.count("EXISTS") == tests
    assert rows(db, "select sum(n), max(n) from totals") == [(groups + 1, 2)]


@pytest.mark.parametrize("equals", ["=", "is not distinct from"])
@pytest.mark.parametrize(
    ("change", "looks_up_partners"),
    [
        ("update facts set x = 9 where x = 1", False),
        ("delete from facts where k = 1; insert into facts values (1, 7)", False),
        ("delete from facts where k = 1; insert into facts values (3, 7)", True),
        ("update facts set x = 9 where x = 1; delete from facts where k = 1; insert into facts values (3, 7)", True),
    ],
)
def test_a_left_join_looks_up_no_partners_for_keys_that_keep_one(
    db, tables, statements, equals, change, looks_up_partners
):
    db.execute("""
        create table keys as select nullif(range % 4, 0) as k from range(8);
        create table facts as select nullif(k, 0) as k, x from range(3) a(k), range(2) b(x)""")
    tables.create("result", sql := f"select keys.k, x from keys left join facts on keys.k {equals} facts.k")
    db.execute(change)
    statements.clear()
    assert actions(tables.refresh()) == {"result": "incremental"}
    assert any("right_after" in each for each in statements) == looks_up_partners
    assert_equals_query(db, "result", sql)


def test_a_left_join_takes_an_update_at_a_key_that_it_compares_twice(db, tables):
    db.execute("create table t as from (values (1, 1), (1, 2)) v(a, b); create table u as select 1 as k, 5 as x")
    tables.create("result", sql := "select a, b, x from t left join u on k = a and k = b")
    db.execute("update u set x = 6; insert into u values (2, 7)")
    assert actions(tables.refresh()) == {"result": "incremental"}
    assert_equals_query(db, "result", sql)
