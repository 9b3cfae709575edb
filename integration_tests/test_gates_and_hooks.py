"""A model's data tests within its refreshes, and hooks that were written for a `table`."""

import pytest

from runner.harness import Site, fetch

ORDERS = "select * from {{ source('raw', 'orders') }}"
TOTAL = "select sum(amount) as total from {{ ref('orders') }}"


@pytest.fixture
def gated(shop):
    shop.model("orders", ORDERS, on_test_failure="hold", refresh_mode="incremental", target_lag="1 second")
    shop.model("total", TOTAL, refresh_mode="incremental", target_lag="1 second")
    shop.model("known", "select unnest(['east', 'west']) as region", "ephemeral")
    in_known = {"relationships": {"arguments": {"to": "ref('known')", "field": "region"}, "name": "known_region"}}
    columns = [
        {"name": "id", "data_tests": ["unique"]},
        {"name": "region", "data_tests": [{"not_null": {"config": {"where": "id > 4"}}}, in_known]},
        {"name": "amount", "data_tests": [{"not_null": {"config": {"severity": "warn"}}}]},
    ]
    shop.write("models/models.yml", {"models": [{"name": "orders", "columns": columns}]})
    shop.write("tests/no_refunds.sql", "select * from {{ ref('orders') }} where amount < 0 -- None.")
    shop.write("tests/adds_up.sql", f"select * from ({TOTAL}) anti join {{{{ ref('total') }}}} using (total)")
    shop.write("tests/unused.sql", "{{ config(enabled=false) }} select * from {{ ref('orders') }}")
    assert shop.dbt("build").actions == {"orders": "full", "total": "full"}
    return shop


def test_generic_and_singular_tests_hold_the_table(gated):
    for row, failed in [
        ("1, 'east', 1", "unique_orders_id"),
        ("5, null, 1", "not_null_orders_region"),
        ("5, 'north', 1", "known_region"),
        ("5, 'east', -1", "no_refunds"),
    ]:
        gated.sql(f"insert into raw.orders values ({row})")
        with gated.tables() as tables:
            with pytest.raises(Exception, match="main.total: not refreshed, because it waits for main.orders"):
                tables.refresh()
            assert tables.status("orders")[0].failed_tests == [failed]
        assert gated.rows("total") == [(42,)]
        gated.sql("delete from raw.orders where abs(amount) = 1")
    gated.sql("insert into raw.orders values (5, 'east', null), (6, 'west', 8)")
    run = gated.dbt("run")
    assert run.actions == {"orders": "incremental", "total": "incremental"}
    assert "1 data test failed: not_null_orders_amount (1 found)" in run.log and gated.rows("total") == [(50,)]


def test_dbt_build_and_then_the_runner_publish_no_bad_total(gated):
    gated.sql("insert into raw.orders values (1, 'east', 100), (5, 'east', 8)")
    assert "unique_orders_id (1 found)" in gated.dbt("build", succeeds=False).errors["orders"]
    with Site(gated.database) as site:
        assert [each["failed_tests"] for each in site.json("status")] == [["unique_orders_id"], []]
        runner = site.start("--listen", "0")
        runner.logs("it is held")
        assert (
            'dynamic_table_failed_tests{database="shop",table="main.orders"} 1'
            in fetch(runner.url + "metrics").read().decode()
        )
        assert site.sql("from total") == [(42,)]
        site.sql("delete from raw.orders where amount = 100")
        site.shows("from total", [(50,)])
        assert site.json("history", "orders")[0]["action"] == "incremental"


def test_tests_that_need_a_later_model_or_their_own_columns(shop):
    shop.model("orders", ORDERS, on_test_failure="hold", refresh_mode="incremental")
    shop.model("numbers", "select range as id from range(9)", "view")
    shop.model("valid", "from {{ ref('numbers') }}", "view")
    shop.write("tests/known.sql", "from {{ ref('orders') }} anti join {{ ref('valid') }} using (id)")
    shop.write(
        "macros/positive.sql",
        "{% test positive(model) %}{% set columns = adapter.get_columns_in_relation(model) %}"
        "from {{ model }} where {{ (columns | last).name if columns }} < 0{% endtest %}",
    )
    shop.write("models/models.yml", {"models": [{"name": "orders", "data_tests": ["positive"]}]})
    assert shop.dbt("build").actions == {"orders": "full"}
    shop.model("orders", ORDERS.replace("*", "id, amount as cents"), on_test_failure="hold", refresh_mode="incremental")
    assert shop.dbt("build").actions == {"orders": "full"}
    shop.sql("insert into raw.orders values (9, 'east', -1)")
    with pytest.raises(Exception, match=r"2 data tests failed: known \(1 found\), positive_orders_ \(1 found"):
        shop.refresh()


def test_depends_on_has_the_other_side_of_a_test_built_first(shop):
    query = "-- depends_on: {{ ref('regions') }}\n" + ORDERS
    shop.model("orders", query, on_test_failure="hold", refresh_mode="incremental")
    shop.model("regions", ORDERS, "table")
    shop.write("tests/known.sql", "from {{ ref('orders') }} anti join {{ ref('regions') }} using (id)")
    shop.dbt("run")
    shop.sql("insert into raw.orders values (5, 'north', 1)")
    with pytest.raises(Exception, match="1 data test failed: known"):
        shop.refresh()
    assert shop.dbt("run").actions == {"orders": "incremental"}


def test_an_index_that_a_hook_makes(shop):
    shop.write(
        "macros/index.sql",
        "{% macro by_amount() %}"
        "{% do run_query('create index by_amount on ' ~ this ~ ' (amount)') if execute %}{% endmacro %}",
    )
    hooks = [
        "create unique index by_id on {{ this }} (id); create index by_region on orders (lower(region))",
        "{{ by_amount() }}",
    ]
    shop.model("orders", ORDERS, post_hook=hooks, refresh_mode="incremental")
    shop.dbt("run")
    shop.sql("insert into raw.orders values (5, 'west', 1)")
    assert shop.dbt("run").actions == {"orders": "incremental"}
    assert shop.dbt("run", "--full-refresh").actions == {"orders": "full"}
    shop.model("orders", ORDERS, post_hook=hooks[0].replace("(id)", "(id, amount)"), refresh_mode="incremental")
    assert shop.dbt("run").actions == {"orders": "no_change"}
    indexes = dict(shop.sql("select index_name, expressions from duckdb_indexes()"))
    assert indexes.keys() == {"by_amount", "by_id", "by_region"} and indexes["by_id"] == "[id, amount]"


def test_hooks_that_write_and_a_final_order_are_pointed_out(shop):
    shop.model("written", ORDERS, post_hook="update {{ this }} set amount = 0 where id = 1")
    shop.model(
        "audited",
        ORDERS,
        post_hook="create or replace table audit as from {{ this }}; insert into audit from {{ this }}",
    )
    shop.model("sorted", f"{ORDERS} order by id")
    shop.model("top", f"select *, rank() over (order by id) from ({ORDERS} order by id) order by id limit 2")
    log = shop.dbt("run").log
    assert [line.split(":")[1].strip() for line in log.splitlines() if "a later refresh undoes" in line] == [
        "main.written"
    ]
    assert (
        log.count("ORDER BY has no effect") == 1 and "sorted: its final ORDER BY has no effect. Set cluster_by" in log
    )
