"""Contracts, hooks, docs and unit tests, on a dynamic table."""

import json

ORDERS = "select id, region, amount from {{ source('raw', 'orders') }}"
SALE = "insert into raw.orders values (5, 'west', 100)"


def test_a_contract_orders_the_columns_and_holds_on_every_refresh(shop):
    def contract(id_type="integer", *region_constraints):
        columns = [
            {"name": "amount", "data_type": "integer", "constraints": [{"type": "not_null"}]},
            {"name": "id", "data_type": id_type, "constraints": [{"type": "primary_key"}]},
            {"name": "region", "data_type": "varchar", "constraints": list(region_constraints)},
        ]
        model = {"name": "orders", "config": {"contract": {"enforced": True}}, "columns": columns}
        shop.write("models/models.yml", {"models": [model]})

    shop.model("orders", ORDERS, refresh_mode="incremental")
    contract()
    shop.dbt("run", "--warn-error")
    assert shop.rows("orders")[0] == (5, 3, "west")

    shop.sql("insert into raw.orders values (5, 'west', null)")
    assert "NOT NULL" in shop.dbt("run", succeeds=False).errors["orders"]
    shop.sql("update raw.orders set amount = 1 where id in (1, 5)")
    assert shop.dbt("run").actions == {"orders": "incremental"}

    contract("varchar")
    assert "data type mismatch" in shop.dbt("run", succeeds=False).errors["orders"]
    contract("integer", {"type": "not_null"})
    assert "NOT NULL" in shop.dbt("run", succeeds=False).errors["orders"]
    assert shop.rows("orders") == shop.sql("select amount, id, region from raw.orders order by all")


def test_a_foreign_key_does_not_stop_its_parent_from_changing(shop):
    def keyed(name, constraint):
        columns = [{"name": "id", "data_type": "integer", "constraints": [constraint]}]
        return {"name": name, "config": {"contract": {"enforced": True}}, "columns": columns}

    reference = {"type": "foreign_key", "to": "ref('parent')", "to_columns": ["id"]}
    shop.write("models/models.yml", {"models": [keyed("parent", {"type": "primary_key"}), keyed("child", reference)]})
    shop.model("parent", "select id from {{ source('raw', 'orders') }}", refresh_mode="incremental")
    shop.model("child", "select id from {{ ref('parent') }}", refresh_mode="incremental")
    assert "Foreign keys are not enforced" in shop.dbt("run").log
    shop.sql("delete from raw.orders where id > 1")
    assert shop.dbt("run").actions == {"parent": "incremental", "child": "incremental"}
    assert shop.rows("child") == [(1,)]


def test_hooks_run_around_every_refresh_in_order(shop):
    def note(name, rows="null", transaction=True):
        return {"sql": f"insert into raw.audit select '{name}', {rows}", "transaction": transaction}

    count = "count(*) from {{ this }}"
    shop.sql("create table raw.audit (hook varchar, seen integer)")
    shop.model(
        "orders",
        ORDERS,
        refresh_mode="incremental",
        pre_hook=[note("before"), {"sql": SALE}, note("first", transaction=False)],
        post_hook=[note("last", count, transaction=False), note("after", count)],
        grants={"select": ["reporter"]},
        sql_header="create or replace macro doubled(x) as x * 2;",
    )
    shop.dbt("run")
    assert shop.dbt("run").actions == {"orders": "incremental"}
    expected = [[("first", None), ("before", None), ("after", n), ("last", n)] for n in (5, 6)]
    assert shop.sql("select * from raw.audit order by rowid") == expected[0] + expected[1]
    assert shop.sql("select doubled(2)") == [(4,)]


def test_docs_describe_the_table_and_leave_out_its_state(shop):
    def describe(text):
        columns = [{"name": "revenue", "description": f"{text} column"}]
        shop.write("models/models.yml", {"models": [{"name": "revenue", "description": text, "columns": columns}]})

    def comments():
        return shop.sql(
            """select tables.comment, columns.comment
            from duckdb_tables() as tables join duckdb_columns() as columns using (table_oid)
            where tables.schema_name = 'main' and column_name = 'revenue'"""
        )

    revenue = "select region, sum(amount) as revenue from {{ source('raw', 'orders') }} group by region"
    shop.model("revenue", revenue, refresh_mode="incremental", persist_docs={"relation": True, "columns": True})
    describe("First")
    shop.dbt("run")
    describe("It's new")
    assert shop.dbt("run").actions == {"revenue": "no_change"}
    shop.sql(SALE)
    assert shop.refresh() == {"main.revenue": "incremental"}
    with shop.tables() as tables:
        tables.refresh("revenue", full=True)
    assert comments() == [("It's new", "It's new column")]

    shop.dbt("docs", "generate")
    catalog = json.loads((shop.directory / "target/catalog.json").read_text())
    assert (list(catalog["nodes"]), list(catalog["sources"])) == (
        ["model.shop.revenue"],
        ["source.shop.raw.orders"],
    )
    node = catalog["nodes"]["model.shop.revenue"]
    assert (node["metadata"]["type"], list(node["columns"])) == ("BASE TABLE", ["region", "revenue"])


def test_unit_tests_run_on_their_fixtures_and_leave_the_table_alone(shop):
    def unit_test(name, total):
        given = [{"input": "ref('orders')", "rows": [{"amount": 1}, {"amount": 2}]}]
        return {"name": name, "model": "total", "given": given, "expect": {"rows": [{"total": total}]}}

    shop.model("orders", ORDERS)
    shop.model("total", "select sum(amount) as total from {{ ref('orders') }}")
    shop.write("models/tests.yml", {"unit_tests": [unit_test("right", 3), unit_test("wrong", 4)]})
    shop.dbt("run")
    statuses = {name: result.status for name, result in shop.dbt("test", succeeds=False).results.items()}
    assert statuses == {"right": "pass", "wrong": "fail"}
    assert shop.refresh() == {"main.orders": "no_change", "main.total": "no_change"}
    assert shop.rows("total") == [(42,)]
