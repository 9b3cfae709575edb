"""Plans and join orders under which a change looks up fewer rows."""

import duckdb
import pytest

from dynamic_tables import DynamicTables
from dynamic_tables.plan.passes import selective_joins
from sql.row_counts import counted_refresh
from support import actions, assert_equals_query, internal_tables, rows

TOTALS = "select region, count(*), sum(x), max(x) from keys left join facts using (k) group by region"
BELOW_AVERAGE = """
select sum(x) from facts join keys using (k)
where {} and x < (select avg(x) from facts others where others.k = keys.k)"""


def load(db, facts_per_key):
    db.execute(f"""
        create table keys as select range as k, range % 50 as region, date '2024-01-01' + k::int as day from range(100);
        create table facts as select k, n as x from keys, range({facts_per_key}) r(n)""")


def work_of_one_fact(facts_per_key):
    with duckdb.connect() as db:
        load(db, facts_per_key)
        tables = DynamicTables(db)
        tables.configure_source("facts", change_capture="binlog")
        tables.create("result", TOTALS)
        db.execute("update facts set x = 2 where k = 7 and x = 1")
        work = counted_refresh(tables)["result"]
        assert_equals_query(db, "result", TOTALS)
        return work


def test_a_changed_row_under_a_left_join_does_not_read_the_others_of_its_key():
    few, many = work_of_one_fact(5), work_of_one_fact(500)
    assert few == many and few[0] == "incremental"


@pytest.mark.parametrize(
    ("condition", "is_selective"), [("region = 7", True), ("region > 7", False), ("day > date '2024-04-07'", False)]
)
def test_state_is_kept_only_for_the_keys_that_a_selective_filter_passes(
    db, tables, monkeypatch, condition, is_selective
):
    monkeypatch.setattr(selective_joins, "_FEWEST_ROWS", 100)
    load(db, 5)
    tables.create("result", sql := BELOW_AVERAGE.format(condition))
    states = [name for name in internal_tables(db) if name.startswith("state_")]
    largest = max(rows(db, f"select count(*) from _dynamic_tables.{name}")[0][0] for name in states)
    assert largest == (2 * 5 if is_selective else 100)
    for change in (
        "update facts set x = x + 9 where x = 3",
        "update keys set region = 8 - region, day = day + 99 where k in (1, 7)",
        "insert into keys values (100, 7, '2025-01-01'), (1, 7, null); insert into facts values (100, 1), (100, 5)",
        "delete from keys where k = 57; delete from facts where x = 0",
    ):
        db.execute(change)
        assert actions(tables.refresh()) == {"result": "incremental"}
        assert_equals_query(db, "result", sql)


def test_inputs_that_change_together_pass_through_the_others_once(db, tables):
    db.execute("""
        create table parts as select range as part, range % 3 as kind from range(9);
        create table orders as select range as id, range % 2 as day from range(9);
        create table lines as select range // 2 as id, range % 9 as part from range(18)""")
    sql = "select kind, day from parts join lines using (part) join orders using (id)"
    tables.create("result", sql)
    db.execute(
        "insert into lines values (9, 1), (2, 5); insert into orders values (9, 7); delete from orders where id = 3"
    )
    explained = tables.explain("result", analyze=True)
    assert actions(explained.refreshes) == {"result": "incremental"}
    assert sum('"parts"' in each.sql for each in explained.statements if each.phase == "merge") == 1
    assert_equals_query(db, "result", sql)


def test_a_condition_that_may_fail_stays_after_the_joins_that_guard_it(db, tables):
    db.execute("""
        create table lines as select range as id, range as part, range::varchar as quantity from range(9);
        create table checked as select range as id from range(9);
        create table parts as select range as part, 4 as least from range(9)""")
    sql = "select id from lines join checked using (id) join parts p on p.part = lines.part and quantity::int >= least"
    tables.create("result", sql)
    db.execute("insert into lines values (99, 3, 'many'); insert into parts values (3, 1)")
    assert actions(tables.refresh()) == {"result": "incremental"}
    assert_equals_query(db, "result", sql)
