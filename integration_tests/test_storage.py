"""Frozen rows and the cold tier, through dbt."""

DAYS = "select id, day, amount from {{ source('raw', 'orders') }}"


def test_frozen_rows_stay_as_they_were(shop):
    orders = "select id, amount from {{ source('raw', 'orders') }}"
    shop.model("orders", orders, refresh_mode="incremental", immutable_where="id < 3")
    shop.dbt("run")
    shop.sql("update raw.orders set amount = 0")
    assert shop.dbt("run").actions == {"orders": "incremental"}
    assert shop.rows("orders") == [(1, 10), (2, 20), (3, 0), (4, 0)]


def test_a_table_with_a_cold_tier_is_a_view_until_it_becomes_something_else(shop):
    cold = shop.directory / "cold"
    tiered = {"partition_by": "day", "cold_after": "25 days", "cold_location": str(cold)}
    kinds = {"table": "BASE TABLE", "incremental": "BASE TABLE", "view": "VIEW", "dynamic_table": "BASE TABLE"}

    def types():
        return dict(shop.sql("select table_name, table_type from information_schema.tables where table_name ^@ 'to_'"))

    shop.sql("alter table raw.orders add day date; update raw.orders set day = current_date - id * 10")
    shop.write("models/models.yml", {"models": [{"name": "to_table", "description": "Two tiers"}]})
    for kind in kinds:
        shop.model(f"to_{kind}", DAYS, refresh_mode="incremental", persist_docs={"relation": True}, **tiered)
    shop.dbt("run")
    shop.sql("update raw.orders set amount = 0 where id = 1")
    assert list(shop.dbt("run").actions.values()) == ["incremental"] * 4
    assert set(types().values()) == {"VIEW"} and list(cold.rglob("*.parquet"))
    assert shop.sql("select comment from duckdb_views() where view_name = 'to_table'") == [("Two tiers",)]

    for kind in kinds:
        shop.model(f"to_{kind}", f"{DAYS} where id > 2", kind)
    shop.dbt("run")
    assert types() == {f"to_{kind}": table_type for kind, table_type in kinds.items()}
    assert all(shop.sql(f"select id from to_{kind} order by id") == [(3,), (4,)] for kind in kinds)
    assert shop.sql("from duckdb_tables() where table_name ^@ 'hot_'") == []
