"""What `dbt run` does to a dynamic table as its project and its sources change."""

import shutil

import pytest

ORDERS = "select id, region, amount from {{ source('raw', 'orders') }}"
REVENUE = "select region, sum(amount) as revenue from {{ ref('orders') }} group by region"
TOTAL = "select sum(revenue) as total from {{ ref('revenue') }}"
SALE = "insert into raw.orders values (5, 'west', 100)"
OBJECTS = """select table_schema, table_name from information_schema.tables where table_catalog = 'shop'
    order by all"""


@pytest.fixture
def layers(shop):
    shop.model("orders", ORDERS)
    shop.model("revenue", REVENUE, refresh_mode="incremental")
    shop.model("total", TOTAL, refresh_mode="incremental")
    shop.configure(models={"+refresh_mode": "incremental"})
    return shop


def everywhere(action):
    return dict.fromkeys(["orders", "revenue", "total"], action)


def test_an_unchanged_model_is_refreshed_and_its_tests_see_the_new_rows(layers):
    layers.write("tests/total_is_right.sql", "select * from {{ ref('total') }} where total <> 42")
    assert layers.dbt("build").actions == everywhere("full")
    run = layers.dbt("run")
    assert run.actions == everywhere("no_change")
    assert "no_change" in run.log

    layers.sql(f"{SALE}; update raw.orders set amount = 11 where id = 1; delete from raw.orders where id = 4")
    run = layers.dbt("build", succeeds=False)
    assert run.actions == everywhere("incremental")
    assert run.results["total_is_right"].status == "fail"
    assert run.results["revenue"].message == "incremental +2 -3"
    assert "incremental +2 -3" in run.log
    assert layers.rows("revenue") == [("east", 31), ("west", 105)]

    script = (layers.directory / "target/run/shop/models/revenue.sql").read_text()
    with layers.tables() as tables:
        explanation = tables.explain("revenue")
    assert "create" in explanation.state_sql.lower() and explanation.state_sql in script
    assert explanation.merge_sql and explanation.merge_sql in script


def test_an_edit_to_the_sql_or_to_anything_inlined_in_it_is_applied(layers):
    layers.model("paid", ORDERS, "ephemeral")
    layers.model("orders", "select * from {{ ref('paid') }}", "view")
    layers.dbt("run")
    layers.sql(SALE)
    assert layers.dbt("run").actions == {"revenue": "incremental", "total": "incremental"}

    layers.model("revenue", REVENUE.replace("sum(amount)", "sum(amount * 2)"))
    assert layers.dbt("run").actions["revenue"] == "full"
    assert layers.rows("total") == [(284,)]

    layers.model("paid", f"{ORDERS} where amount < 100", "ephemeral")
    assert layers.dbt("run").actions["revenue"] == "full"
    assert layers.rows("total") == [(84,)]

    layers.model("orders", "select * from {{ ref('paid') }} where region = 'east'", "view")
    layers.dbt("run", "--select", "orders")
    assert layers.refresh()["main.revenue"] == "full"
    assert layers.rows("total") == [(60,)]


def test_a_config_change_keeps_the_data_and_follows_on_configuration_change(shop):
    policies = {
        "applies": {},
        "continues": {"on_configuration_change": "continue"},
        "fails": {"on_configuration_change": "fail"},
        "fails_by_meta": {"meta": {"on_configuration_change": "fail"}},
    }

    def write(lag):
        for name, policy in policies.items():
            shop.model(name, ORDERS, target_lag=lag, refresh_mode="incremental", **policy)

    def lags():
        with shop.tables() as tables:
            return [str(tables.definition(name).config.target_lag) for name in policies]

    write("1 minute")
    shop.dbt("run")
    assert shop.dbt("run").actions == dict.fromkeys(policies, "no_change")
    write("2 hours")
    shop.sql(SALE)
    run = shop.dbt("run", succeeds=False)
    assert run.actions == {"applies": "incremental", "continues": "incremental"}
    assert "fails: target_lag changed, and on_configuration_change is 'fail'" in run.errors["fails"]
    assert "target_lag changed" in run.errors["fails_by_meta"]
    assert "continues: target_lag changed" in run.log
    assert lags() == ["2 hours", "1 minute", "1 minute", "1 minute"]
    assert len(shop.rows("fails")) == 4

    shop.dbt("run", "--full-refresh")
    assert lags() == ["2 hours"] * 4


def test_parents_rebuilt_with_the_same_rows_cause_no_work(shop):
    shop.write("seeds/rates.csv", "region,rate\neast,2\nwest,3\n")
    shop.model("swapped", ORDERS, "table")
    shop.model("recreated", ORDERS, "view")
    for parent in ("rates", "swapped", "recreated"):
        counts = f"select region, count(*) as n from {{{{ ref('{parent}') }}}} group by region"
        shop.model(f"on_{parent}", counts, refresh_mode="incremental")
    assert set(shop.dbt("build").actions.values()) == {"full"}
    assert set(shop.dbt("build").actions.values()) == {"no_change"}

    shop.write("seeds/rates.csv", "region,rate\neast,2\nwest,3\nwest,4\n")
    shop.sql(SALE)
    assert set(shop.dbt("build").actions.values()) == {"incremental"}
    assert shop.rows("on_rates") == [("east", 1), ("west", 2)]
    assert shop.rows("on_swapped") == shop.rows("on_recreated") == [("east", 2), ("west", 2), (None, 1)]


def test_a_full_refresh_of_a_parent_alone_leaves_its_dependents_right(layers):
    layers.dbt("run")
    layers.sql(SALE)
    assert layers.dbt("run", "--select", "orders", "--full-refresh").actions == {"orders": "full"}
    assert layers.rows("total") == [(42,)]
    layers.sql("delete from raw.orders where id = 1")

    run = layers.dbt("run", "--select", "total")
    assert run.actions == {"total": "incremental"}
    assert "Refreshed main.revenue for total" in run.log
    assert layers.rows("total") == [(132,)]


def test_threads_build_and_refresh_side_by_side(layers):
    arms = [f"arm_{number}" for number in range(6)]
    for number, arm in enumerate(arms):
        layers.model(arm, f"{ORDERS} where id % 6 = {number}")
        layers.model(f"{arm}_copy", f"select * from {{{{ ref('{arm}') }}}}", "table")
    layers.model("orders", " union all ".join(f"select * from {{{{ ref('{arm}_copy') }}}}" for arm in arms))
    assert set(layers.dbt("run", "--threads", "4").actions.values()) == {"full"}
    layers.sql("insert into raw.orders select range, 'north', 1 from range(60)")
    assert set(layers.dbt("run", "--threads", "4").actions.values()) == {"incremental"}
    assert layers.rows("total") == [(102,)]


def test_a_table_built_empty_fills_on_the_next_run(layers):
    for _ in ("new", "already a dynamic table"):
        layers.dbt("run", "--empty")
        assert layers.rows("revenue") == []
        assert layers.refresh() == {}
        assert layers.dbt("run").actions == everywhere("full")
        assert layers.rows("total") == [(42,)]


def test_defer_reads_the_other_environment_and_never_writes_it(layers):
    layers.dbt("run")
    state = layers.directory / "state"
    state.mkdir()
    shutil.copy(layers.directory / "target/manifest.json", state)
    deferred = ["run", "--target", "ci", "--select", "total", "--defer", "--state", str(state)]
    layers.sql(SALE)

    assert layers.dbt(*deferred).actions == {"total": "full"}
    assert layers.rows("ci.total") == layers.rows("main.total") == [(42,)]
    assert len(layers.rows("main.orders")) == 4

    layers.refresh("main.total")
    assert layers.dbt(*deferred).actions == {"total": "incremental"}
    assert layers.rows("ci.total") == [(142,)]


def test_a_failed_deploy_leaves_the_old_table_readable_and_refreshing(shop):
    failures = {
        "does_not_bind": ("select nothing from {{ source('raw', 'orders') }}", {}, "nothing"),
        "missing_source": ("select * from raw.gone", {}, "gone"),
        "bad_row": ("select region::integer as id from {{ source('raw', 'orders') }}", {}, "east"),
        "bad_config": (ORDERS, {"target_lag": "5 minuts"}, "is not a duration"),
        "not_incremental": ("select random() as id from {{ source('raw', 'orders') }}", {}, "refresh_mode"),
        "broken_as_a_table": ("select nothing", {"materialized": "table"}, "nothing"),
    }
    shop.configure(models={"+refresh_mode": "incremental"})
    for name in failures:
        shop.model(name, ORDERS)
    shop.dbt("run")
    for name, (sql, config, _) in failures.items():
        shop.model(name, sql, **config)

    run = shop.dbt("run", succeeds=False)
    assert "Traceback" not in run.log and "Unhandled" not in run.log
    for name, (_, _, cause) in failures.items():
        assert name in run.errors[name] and cause in run.errors[name]
        assert shop.rows(name) == shop.rows("raw.orders")
    shop.sql(SALE)
    assert shop.refresh() == {f"main.{name}": "incremental" for name in failures}
    assert all(shop.rows(name) == shop.rows("raw.orders") for name in failures)


def test_a_bad_row_fails_the_run_and_nothing_is_lost_once_it_is_fixed(layers):
    layers.model("orders", "select id, region, amount::tinyint as amount from {{ source('raw', 'orders') }}")
    layers.dbt("run")
    layers.sql(f"{SALE}, (6, 'west', 1000)")
    assert "1000" in layers.dbt("run", succeeds=False).errors["orders"]
    assert layers.rows("total") == [(42,)]
    layers.sql("update raw.orders set amount = 1 where id = 6")
    assert layers.dbt("run").actions == everywhere("incremental")
    assert layers.rows("total") == [(143,)]


def test_switching_materialization_leaves_nothing_behind(shop):
    kinds = ("view", "table", "incremental")
    totals = "select region, sum(amount) as revenue from {{ source('raw', 'orders') }} group by region"

    def switch(dynamic):
        for kind in kinds:
            config = {"refresh_mode": "incremental"} if dynamic else {"materialized": kind}
            shop.model(f"was_{kind}", f"{totals} having region = 'west'", unique_key="region", **config)
        return shop.dbt("run")

    def traces():
        """The names and the rows of internal tables that mention one of the models, or their source."""
        internal = [f'{schema}."{name}"' for schema, name in shop.sql(OBJECTS) if schema not in ("main", "raw")]
        texts = internal + [str(row) for table in internal for row in shop.sql(f"from {table}")]
        return [text for text in texts if "was_" in text or "orders" in text]

    switch(dynamic=False)
    plain = shop.sql(OBJECTS)
    assert {schema for schema, _ in plain} == {"main", "raw"}
    assert list(switch(dynamic=True).actions.values()) == ["full"] * 3
    assert [entry for entry in shop.sql(OBJECTS) if entry[0] in ("main", "raw")] == plain
    assert traces()

    shop.sql(SALE)
    switch(dynamic=False)
    assert all(shop.rows(f"was_{kind}") == [("west", 105)] for kind in kinds)
    assert [entry for entry in shop.sql(OBJECTS) if entry[0] in ("main", "raw")] == plain
    assert traces() == []


def test_dependents_stay_right_when_their_parent_switches(layers):
    layers.dbt("run")
    for step, kind in enumerate(("table", "dynamic_table", "view", "dynamic_table"), start=1):
        layers.sql(SALE)
        layers.model("orders", ORDERS, kind)
        layers.dbt("run")
        assert layers.rows("total") == [(42 + 100 * step,)]
    layers.sql(SALE)
    assert layers.dbt("run").actions == everywhere("incremental")


def test_a_table_dropped_by_hand_is_built_again(layers):
    layers.dbt("run")
    layers.sql(f"drop table revenue; {SALE}")
    run = layers.dbt("run")
    assert (run.actions["orders"], run.actions["revenue"]) == ("incremental", "full")
    assert layers.rows("total") == [(142,)]
