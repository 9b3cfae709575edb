"""Whatever DuckDB runs becomes a right table, also where the planner or a rule gives up."""

import pytest

from dynamic_tables.plan import planner
from dynamic_tables.rules.scan import ScanRule
from support import actions, assert_equals_query, rows

SQL = "select k, count(*) as n from t group by k"


@pytest.fixture(autouse=True)
def source(db):
    db.execute("create table t as select 1 as k")


def refreshed(db, tables, sql):
    tables.create("result", sql)
    db.execute("insert into t values (2)")
    (result,) = tables.refresh()
    assert_equals_query(db, "result", sql)
    return result


def test_an_expression_too_deep_for_a_parse_tree(db, tables):
    tables.create("z_parent", "from t")
    db.execute("create view between_them as from z_parent")
    sql = "select " + " || '-' || ".join(["k::text"] * 260) + " as key from between_them"
    tables.create("result", sql)
    db.execute("insert into t values (2)")
    assert actions(tables.refresh("result")) == {"z_parent": "incremental", "result": "full"}
    assert_equals_query(db, "result", sql.replace("between_them", "t"))


def fail(*_):
    raise ZeroDivisionError("a fault of ours")


def end_the_transaction(inspector, *_):
    inspector.value("select error('a fault of ours')")


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [(planner, "_plan", fail), (planner, "_plan", end_the_transaction), (ScanRule, "rows", fail)],
)
def test_a_fault_of_our_own(db, tables, monkeypatch, owner, name, fault):
    monkeypatch.setattr(owner, name, fault)
    result = refreshed(db, tables, SQL)
    assert result.action == "full" and "a fault of ours" in result.reason


@pytest.mark.parametrize("through_a_view", [False, True])
def test_a_step_never_hides_a_table_of_its_name(db, tables, through_a_view):
    names = [f"s{number}_{hint}" for number in range(1, 9) for hint in ("t", "rebuilt", "expected")]
    for number, name in enumerate(names):
        db.execute(f"create table {name} as select {number} as k")
    sql = " union all ".join(f"from {name}" for name in ["t", *names])
    db.execute(f"create view everything as {sql}")
    tables.create("result", "from everything" if through_a_view else sql, immutable_where="k > 0")
    assert_equals_query(db, "result", sql)
    assert tables.verify("result").frozen_differences == 0


@pytest.mark.parametrize("wrapped", ["{}", "[{}]"])
@pytest.mark.parametrize("capture", ["stream", "binlog"])
def test_a_type_that_changes_within_a_variant(db, tables, wrapped, capture):
    db.execute(f"create table v as select {wrapped.format('{a: 1::int}::variant')} as v")
    tables.create(
        "result", f"select variant_typeof(v{'[1]' * (wrapped != '{}')}.a) from v", base_table_cdc_format=capture
    )
    db.execute(f"update v set v = {wrapped.format('{a: 1::bigint}::variant')}")
    assert actions(tables.refresh()) == {"result": "incremental"}
    assert rows(db, "from result") == [("INT64",)]
