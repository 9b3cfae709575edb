"""`on_test_failure`, with the SQL that dbt compiles."""

import time

import duckdb
import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from dynamic_tables.config import parse_config
from dynamic_tables.definition import DataTest
from dynamic_tables.refresh.access import read_graph
from dynamic_tables.refresh.request import Request
from dynamic_tables.scheduler.retries import to_suspend
from support import assert_equals_query

TABLE = '"memory"."main"."orders"'
UNIQUE = DataTest(
    "unique_id", f"select id, count(*) as n from {TABLE} where id is not null group by id having count(*) > 1"
)
NOT_NULL = DataTest("not_null_amount", f"select amount from {TABLE} where amount is null")
ACCEPTED = DataTest(
    "accepted_kind",
    f"with kinds as (select kind as v, count(*) as n from {TABLE} group by kind) from kinds where v not in ('a')",
)
TOTAL = "select sum(amount) as total from orders"


@pytest.fixture(autouse=True)
def raw(db):
    db.execute("create table raw as select range::int as id, 10 as amount, 'a' as kind from range(3)")


def deploy(tables, *tests, name="orders", sql="from raw", **keys):
    config = parse_config(name, {"on_test_failure": "hold", "refresh_mode": "incremental"} | keys)
    return tables.deploy(name, sql, config, tests=tests)[-1]


def actions(tables):
    outcome = tables.run(Request(None))
    return {each.table.removeprefix("main."): each.action for each in [*outcome.results, *outcome.failed]}


def test_hold_keeps_the_last_good_rows_and_loses_nothing(db, tables):
    deploy(tables, UNIQUE, NOT_NULL)
    tables.create("total", TOTAL, refresh_mode="incremental")
    tables.create("beside", "select count(*) as n from raw", refresh_mode="incremental")
    for number in range(6):
        db.execute(f"insert into raw values (1, 5, 'a'), ({10 + number}, 1, 'a')")
        assert actions(tables) == {"orders": "failed", "beside": "incremental"}
    assert db.sql("select (select count(*) from orders), total from total").fetchall() == [(3, 30)]
    orders, total = tables.status("orders", "total")
    assert (orders.condition, orders.failed_tests, total.waiting_for) == ("failing", ["unique_id"], "main.orders")
    assert "1 data test failed: unique_id (1 found)" in tables.history("orders")[0].error
    assert db.sql("select failed_tests from _dynamic_tables.status order by 1 desc").fetchall()[0] == (["unique_id"],)
    assert to_suspend(read_graph(tables.engine)) == []
    db.execute("delete from raw where amount = 5")
    assert set(actions(tables).values()) == {"incremental"}
    assert_equals_query(db, "orders", "from raw")
    assert db.sql("from total").fetchall() == [(36,)] and tables.status("orders")[0].failed_tests == []


@pytest.mark.parametrize(("policy", "severity"), [("warn", "error"), ("hold", "warn")])
def test_a_warning_publishes_the_rows(db, tables, caplog, policy, severity):
    deploy(tables, DataTest(NOT_NULL.name, NOT_NULL.sql, severity=severity), on_test_failure=policy)
    for row in ("(3, null, 'a')", "(4, 1, 'a')"):
        db.execute(f"insert into raw values {row}")
        (result,) = tables.refresh()
        assert result.action == "incremental" and "not_null_amount (1 found)" in result.reason
    assert actions(tables) == {"orders": "no_change"}
    assert tables.status()[0].failed_tests == ["not_null_amount"] and len(caplog.records) == 1
    db.execute("delete from raw where amount is null")
    assert actions(tables) == {"orders": "incremental"} and tables.status()[0].failed_tests == []


def test_thresholds_count_the_whole_table(db, tables):
    deploy(tables, DataTest(NOT_NULL.name, NOT_NULL.sql, warn_if="> 1", error_if="> 2"))
    seen = []
    for number in range(3):
        db.execute(f"insert into raw values ({number}, null, 'a')")
        seen.append((actions(tables)["orders"], bool(tables.status()[0].failed_tests)))
    assert seen == [("incremental", False), ("incremental", True), ("failed", True)]


def test_row_level_tests_read_only_the_change(db, tables):
    qualified = DataTest("qualified", f"select * from {TABLE} where orders.amount < 0")
    deploy(tables, UNIQUE, NOT_NULL, ACCEPTED, qualified)
    db.execute("update raw set amount = 11 where id = 1")
    ran = [each for each in tables.explain("orders", analyze=True).statements if each.phase == "test"]
    assert {each.purpose.split()[3] for each in ran if TABLE in each.sql} == {"unique_id", "qualified"}
    assert {each.purpose.split()[3] for each in ran} == {"unique_id", "qualified", "not_null_amount", "accepted_kind"}
    db.execute("update raw set amount = null, kind = 'b' where id = 0; insert into raw values (7, -1, 'a')")
    assert actions(tables) == {"orders": "failed"}
    assert tables.status()[0].failed_tests == ["accepted_kind", "not_null_amount", "qualified"]


@pytest.mark.parametrize(("policy", "action"), [("warn", "incremental"), ("hold", "failed")])
def test_a_test_that_cannot_run_has_failed(db, tables, policy, action):
    deploy(tables, DataTest("cast", f"from {TABLE} where amount::utinyint > 100"), on_test_failure=policy)
    db.execute("insert into raw values (3, -1, 'a')")
    assert actions(tables) == {"orders": action}
    assert "cast (it could not run: Conversion Error" in tables.history()[0].reason


def test_both_sides_of_a_relationship_are_of_one_snapshot(db, tables):
    def refers(child, parent):
        child, parent = (f'"memory"."main"."{name}"' for name in (child, parent))
        return DataTest("refers", f"from {child} anti join {parent} using (id)", (parent,))

    deploy(tables, refers("orders", "twins"))
    deploy(tables, refers("twins", "orders"), name="twins", sql="from raw where amount > 0")
    db.execute("insert into raw values (3, 1, 'a')")
    assert [each.action for each in tables.refresh("orders")] == ["incremental"] * 2
    db.execute("insert into raw values (4, 0, 'a')")
    assert actions(tables) == {"orders": "failed", "twins": "incremental"}


def test_a_deploy(db, tables):
    db.execute("insert into raw values (1, 1, 'a')")
    with pytest.raises(DynamicTableError, match="main.orders: it is held"):
        deploy(tables, UNIQUE)
    assert tables.status() == []
    deploy(tables, on_test_failure="ignore")
    tables.create("total", TOTAL)
    with pytest.raises(DynamicTableError, match="main.orders: it is held"):
        deploy(tables, UNIQUE)
    assert actions(tables) == {"orders": "failed"}
    db.execute("delete from raw where amount = 1")
    assert deploy(tables, UNIQUE).action == "incremental"
    with pytest.raises(DynamicTableError):
        deploy(tables, UNIQUE, sql="from raw union all from raw")
    assert tables.status("orders")[0].state == "active"
    db.execute("insert into raw values (1, 1, 'a')")
    with pytest.raises(DynamicTableError):
        deploy(tables, UNIQUE)
    assert tables.status("orders")[0].failed_tests == ["unique_id"]
    assert deploy(tables, on_test_failure="ignore").action == "incremental"
    assert tables.status("orders")[0].failed_tests == []


def test_a_new_test_that_holds_its_deploy_holds_the_next_refresh(db, tables):
    deploy(tables, on_test_failure="ignore")
    db.execute("insert into raw values (1, 1, 'a')")
    with pytest.raises(DynamicTableError, match="it is held"):
        deploy(tables, UNIQUE)
    assert actions(tables) == {"orders": "failed"}
    db.execute("update raw set id = 9 where amount = 1")
    assert actions(tables) == {"orders": "incremental"}
    assert_equals_query(db, "orders", "from raw")


def test_a_parent_that_holds_a_deploy_says_so(db, tables):
    deploy(tables, UNIQUE)
    db.execute("insert into raw values (1, 1, 'a')")
    with pytest.raises(DynamicTableError, match="main.orders: it is held"):
        tables.create("total", TOTAL)
    assert [(each.state, each.failed_tests) for each in tables.status()] == [("failing", ["unique_id"])]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("condition", ["true", "(amount - 20)::utinyint > 0"])
def test_a_warning_does_not_hide_an_error_of_the_same_name(db, tables, order, condition):
    warning = DataTest(NOT_NULL.name, f"from {TABLE} where {condition}", severity="warn")
    assert deploy(tables, *[NOT_NULL, warning][::order]).action == "full"
    db.execute("insert into raw values (3, null, 'a')")
    assert actions(tables) == {"orders": "failed"}


def test_a_test_of_two_models_waits_for_the_other_only_in_a_deploy(db, tables):
    refers = DataTest("refers", f"from {TABLE} anti join raw on code = orders.id", ('"memory"."main"."raw"',))
    assert "refers is left to the next refresh" in deploy(tables, refers).reason
    assert actions(tables) == {"orders": "failed"}
    with pytest.raises(DynamicTableError, match="refers .it could not run"):
        deploy(tables, refers)


def test_new_rows_are_judged_under_the_collation_of_the_contract(db, tables):
    config = parse_config("orders", {"on_test_failure": "hold", "refresh_mode": "incremental"})
    tests = [DataTest("no_b", f"from {TABLE} where kind = 'B'")]
    tables.deploy("orders", "select kind from raw", config, columns_ddl="(kind varchar collate nocase)", tests=tests)
    db.execute("insert into raw values (3, 1, 'b')")
    assert actions(tables) == {"orders": "failed"}


def test_rows_that_were_held_while_their_partition_froze(db, tables, caplog):
    db.execute("create table events as select 1 as id, now() as ts")
    deploy(tables, UNIQUE, sql="from events", partition_by="ts", partition_active_time="2 seconds")
    db.execute("insert into events values (1, now()), (2, now())")
    assert actions(tables) == {"orders": "failed"}
    time.sleep(2.1)
    db.execute("delete from events where rowid = 1")
    assert actions(tables) == {"orders": "incremental"}
    assert "1 change reached rows that froze while the table was held" in caplog.text
    tables.backfill("orders", "true")
    assert_equals_query(db, "orders", "from events")


def test_a_renamed_database_tests_its_own_rows(tmp_path):
    with duckdb.connect(tmp_path / "before.duckdb") as db:
        db.execute("create table raw as select 1 as id")
        deploy(DynamicTables(db), DataTest("unique_id", UNIQUE.sql.replace("memory", "before")))
    with duckdb.connect((tmp_path / "before.duckdb").rename(tmp_path / "after.duckdb")) as db:
        for value, action in [(2, "incremental"), (2, "failed")]:
            db.execute(f"insert into raw values ({value})")
            assert actions(DynamicTables(db)) == {"orders": action}


def test_without_dbt_the_key_is_refused(tables):
    with pytest.raises(DynamicTableError, match="on_test_failure needs dbt"):
        tables.create("orders", "from raw", on_test_failure="hold")
