"""No dbt command loses a row that exists only in a model's table, and none writes to another environment."""

import shutil
from pathlib import Path

import pytest

from dynamic_tables.cli import main

ROOT = Path(__file__).parents[1]
ORDERS = "select id, amount from {{ source('raw', 'orders') }}"
FROZEN = {"frozen_where": "id < 3"}
EVERY_ROW = [(1, 10), (2, 20), (3, 5), (4, 7)]


def build_and_purge(shop, materialized="dynamic_table", **config):
    shop.model("orders", ORDERS, materialized, **config)
    shop.dbt("run")
    shop.sql("delete from raw.orders where id = 1")


def test_a_new_column_keeps_the_past_and_warns(shop):
    build_and_purge(shop, **FROZEN)
    shop.model("orders", ORDERS.replace("amount", "amount, region"), **FROZEN)
    assert "kept 1 frozen row in 1 partition (id 1)" in shop.dbt("run", "--full-refresh").log
    assert shop.rows("orders")[:2] == [(1, 10, None), (2, 20, "east")]


def test_converting_an_incremental_model(shop):
    build_and_purge(shop, "incremental", full_refresh=False)
    shop.model("orders", ORDERS, full_refresh=False)
    shop.dbt("run", "--empty")
    assert "backfill_from: 'orders'" in shop.dbt("run", succeeds=False).errors["orders"]
    shop.model("orders", ORDERS, full_refresh=False, backfill_from="orders", **FROZEN)
    assert shop.dbt("run").actions == {"orders": "full"}
    assert shop.rows("orders") == EVERY_ROW


def test_empty_and_another_materialization_leave_frozen_rows_until_the_keys_go(shop):
    build_and_purge(shop, **FROZEN)
    shop.dbt("run", "--empty")
    shop.model("orders", ORDERS, "table", **FROZEN)
    assert "remove frozen_where" in shop.dbt("run", succeeds=False).errors["orders"]
    assert (shop.refresh(), shop.rows("orders")) == ({"main.orders": "incremental"}, EVERY_ROW)
    shop.model("orders", ORDERS, "table")
    assert "removes 1 frozen row" in shop.dbt("run").log
    assert shop.rows("orders") == EVERY_ROW[1:]


def test_full_refresh_gives_up_no_cold_file(shop):
    shop.sql("alter table raw.orders add column day date default date '2020-01-01'")
    keys = {"partition_by": "day", "partition_active_time": "2 days", "cold_after": "30 days"}
    shop.model("orders", ORDERS.replace("amount", "day"), cold_location=str(shop.directory / "cold"), **keys)
    shop.dbt("run")
    next((shop.directory / "cold").rglob("*.parquet")).unlink()
    assert "`dbt-dynamic refresh --full`" in shop.dbt("run", "--full-refresh", succeeds=False).errors["orders"]


def test_a_renamed_file_goes_on_with_or_without_dbt(shop):
    build_and_purge(shop, **FROZEN)
    shop.database = shop.database.rename(shop.directory / "renamed.duckdb")
    shop.profile()
    assert shop.refresh() == {"main.orders": "incremental"}
    assert shop.dbt("run").actions == {"orders": "no_change"}
    assert shop.rows("orders") == EVERY_ROW


def test_a_run_after_clone_leaves_production_alone(shop):
    shop.model("orders", ORDERS)
    shop.model("plain", ORDERS, "table")
    sql = "select count(*) as n from {{ ref('orders') }} join {{ ref('plain') }} using (id)"
    shop.model("total", sql, base_table_cdc_format="binlog")
    shop.dbt("run")
    state = ["--state", str(shutil.copytree(shop.directory / "target", shop.directory / "state")), "--target", "ci"]
    shop.dbt("clone", *state)
    shop.sql("delete from raw.orders")
    triggers = shop.sql("from duckdb_triggers()")
    assert shop.dbt("run", "--select", "total", "--target", "ci").actions == {"total": "full"}
    assert (shop.rows("main.orders"), shop.sql("from duckdb_triggers()")) == (EVERY_ROW, triggers)
    in_ci = ["--project-dir", str(shop.directory), "--profiles-dir", str(shop.directory), "--target", "ci"]
    assert (main(["refresh", "total", *in_ci]), main(["refresh", "orders", *in_ci])) == (0, 2)
    assert shop.rows("main.orders") == EVERY_ROW
    shop.dbt("clone", *state)
    assert shop.dbt("run", "--select", "total", "--target", "ci").actions == {"total": "no_change"}


@pytest.fixture
def with_package(shop):
    shop.profile(type="duckdb", keep_open=False)
    shutil.copytree(ROOT / "macros", shop.directory / "dbt_packages" / "dynamic_tables")
    return shop


def test_the_package_leaves_a_table_with_frozen_rows_to_the_runner(with_package):
    shop = with_package
    build_and_purge(shop, "incremental", full_refresh=False)
    shop.model("orders", ORDERS, full_refresh=False)
    assert "backfill_from: 'orders'" in shop.dbt("run", succeeds=False).errors["orders"]
    for sql, flags in [(ORDERS, []), (ORDERS + " where true", []), (ORDERS, ["--full-refresh"]), (ORDERS, ["--empty"])]:
        shop.model("orders", sql, **FROZEN)
        shop.dbt("run", *flags)
        assert shop.refresh() == {"main.orders": "no_change" if flags == ["--empty"] else "full"}
        assert shop.rows("orders") == EVERY_ROW
    shop.model("orders", ORDERS, "table", **FROZEN)
    assert "frozen rows may exist nowhere else" in shop.dbt("run", succeeds=False).log
    assert shop.rows("orders") == EVERY_ROW
