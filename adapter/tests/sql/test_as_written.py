"""Queries that have no operators, or no parse tree of the usual shape."""

import duckdb
import pytest

from dynamic_tables import DynamicTables
from support import actions, assert_equals_query

SALES = "create table sales as from (values ('north', 'a', 1), ('south', 'b', 2)) t(region, item, amount)"


@pytest.mark.parametrize(
    "sql",
    [
        "pivot totals on item using sum(amount)",
        "with wide as (pivot (from totals) on item || '_x', region in ('north', 'south') using max(amount)) from wide",
        "pivot totals on item",
    ],
)
def test_pivot_without_values_follows_its_parent_and_rests(db, tables, sql):
    db.execute(SALES)
    tables.create("totals", "select region, item, sum(amount) as amount from sales group by all")
    tables.create("wide", sql)
    assert actions(tables.refresh("wide")) == {"totals": "no_change", "wide": "no_change"}
    for change in ("update sales set amount = 5 where item = 'a'", "insert into sales values ('north', 'c', 3)"):
        db.execute(change)
        assert actions(tables.refresh("wide")) == {"totals": "incremental", "wide": "full"}
        assert_equals_query(db, "wide", sql)


def test_a_changed_macro_rebuilds(db, tables):
    db.execute(f"{SALES}; create macro inner_fee(x) as x + 1; create macro fee(x) as inner_fee(x) * 2")
    tables.create("fees", "select fee(amount) as fee from sales")
    db.execute("create or replace macro inner_fee(x) as x + 2")
    (result,) = tables.refresh()
    assert result.action == "full" and "macro" in result.reason
    assert_equals_query(db, "fees", "select fee(amount) as fee from sales")


def test_an_old_storage_version_plans_the_same(tmp_path):
    with duckdb.connect(tmp_path / "old.duckdb", config={"storage_compatibility_version": "v1.0.0"}) as db:
        db.execute(SALES)
        tables, sql = DynamicTables(db), "select region, sum(amount::bigint) from sales group by region"
        tables.create("totals", sql)
        db.execute("insert into sales values ('north', 'c', 3)")
        assert actions(tables.refresh()) == {"totals": "incremental"}
        assert_equals_query(db, "totals", sql)
