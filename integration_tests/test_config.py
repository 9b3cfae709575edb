"""How the config of a model and of its sources reaches the dynamic table."""

import deltalake
import pyarrow
import pytest

ORDERS = "select id, region, amount from {{ source('raw', 'orders') }}"

# Each of these models asks for a lag of five minutes.
SPELLINGS = {
    "by_key": {"target_lag": "5 min"},
    "by_meta": {"meta": {"target_lag": "5 min", "owner": "finance"}},
    "by_alias": {"freshness": "5 min"},
    "by_alias_in_meta": {"meta": {"freshness": "5 min"}},
    "by_project_file": {},
    "by_properties_file": {},
    "beside_dbt_freshness": {
        "target_lag": "5 min",
        "freshness": {"build_after": {"count": 1, "period": "day"}},
    },
    "with_a_near_miss_unset": {"target_lag": "5 min", "partitioned_by": None},
    "also_for_snowflake": {"target_lag": "5 min", "snowflake_warehouse": "small"},
    "for_snowflake": {"target_lag": "5 min", "snowflake_warehouse": "small", "team_key": 1},
}
FAULTS = {
    "typo": ({"target_lagg": "5 min"}, "Did you mean target_lag?"),
    "typo_in_meta": ({"meta": {"refresh_mod": "full"}}, "Did you mean refresh_mode?"),
    "two_spellings": ({"target_lag": "1 min", "freshness": "2 min"}, "disagree"),
    "meta_disagrees": ({"refresh_mode": "full", "meta": {"refresh_mode": "auto"}}, "disagree"),
    "bad_alias_value": ({"freshness": 5}, "freshness 5 is not a duration"),
}


@pytest.fixture(scope="module")
def project(make_project):
    project = make_project()
    project.configure(models={"shop": {"by_project_file": {"+freshness": "{{ var('lag', '5 min') }}"}}})
    properties = {"name": "by_properties_file", "config": {"freshness": "5 min"}}
    project.write("models/models.yml", {"models": [properties]})
    for name, config in SPELLINGS.items():
        project.model(name, ORDERS, **config)
    for name, (config, _) in FAULTS.items():
        project.model(name, ORDERS, **config)
    project.model("staged", ORDERS, "view")
    project.model("inlined", "select * from {{ ref('staged') }}", "ephemeral")
    project.model("report", "from {{ ref('inlined') }} union all from {{ ref('by_key') }}", tags=["daily"])
    project.write("models/in_python.py", "def model(dbt, session):\n    return session.sql('select 1 as id')\n")
    project.run = project.dbt("run", succeeds=False)
    return project


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_sets_the_lag(project, name):
    with project.tables() as tables:
        assert tables.definition(name).config.target_lag.seconds == 300


@pytest.mark.parametrize("name", FAULTS)
def test_a_bad_config_names_the_model_and_the_fault(project, name):
    assert f"{name}: " in project.run.errors[name]
    assert FAULTS[name][1] in project.run.errors[name]


def test_only_the_bad_configs_fail(project):
    assert set(project.run.errors) == set(FAULTS)
    assert project.rows("in_python") == [(1,)]


def test_a_key_of_another_warehouse_gets_one_note(project):
    assert project.run.log.count("snowflake_warehouse") == 1


def test_the_origin_lists_what_the_model_reads_through_views(project):
    with project.tables() as tables:
        origin = tables.definition("report").origin
    assert (origin.unique_id, origin.tags) == ("model.shop.report", ("daily",))
    assert set(origin.refs) == {'"shop"."raw"."orders"', '"shop"."main"."by_key"'}


def test_source_keys_reach_a_source_behind_views_and_ephemeral_models(shop):
    def run(meta, succeeds=True):
        table = {"name": "sales", "identifier": "orders", "config": {"meta": meta}}
        shop.write("models/sources.yml", {"sources": [{"name": "raw", "tables": [table]}]})
        shop.sql("insert into raw.orders values (5, 'west', 100)")
        return shop.dbt("run", succeeds=succeeds)

    def capture():
        with shop.tables() as tables:
            return tables.explain("report").sources

    shop.model("staged", "select * from {{ source('raw', 'sales') }}", "view")
    shop.model("inlined", "select * from {{ ref('staged') }}", "ephemeral")
    shop.model("report", "select * from {{ ref('inlined') }}")
    run({"change_capture": "append_only", "owner": "finance", "location": "Dublin"})
    assert capture() == {"raw.orders": "append_only"}
    run({})
    assert capture() == {"raw.orders": "stream"}
    assert shop.rows("report") == shop.rows("raw.orders")
    error = run({"change_captur": "binlog"}, succeeds=False).errors["report"]
    assert "raw.sales: change_captur" in error and "Did you mean change_capture?" in error


def test_binlog_keeps_its_triggers_off_the_tables_that_dbt_rewrites(shop):
    def triggered():
        return shop.sql("select distinct table_name from duckdb_triggers() order by all")

    shop.sql("create table promoted as from raw.orders")
    declared = {"name": "own", "schema": "main", "tables": [{"name": "promoted"}]}
    shop.write("models/own.yml", {"sources": [declared]})
    shop.write("seeds/seeded.csv", "id\n1\n")
    shop.model("swapped", ORDERS, "table")
    shop.model("merged", ORDERS, "incremental", unique_key="id", incremental_strategy="merge")
    parents = ["ref('seeded')", "ref('swapped')", "ref('merged')", "source('own', 'promoted')"]
    ids = " union all ".join(f"select id from {{{{ {parent} }}}}" for parent in parents)
    shop.model("ids", ids, base_table_cdc_format="binlog", refresh_mode="incremental")
    shop.dbt("build")
    assert triggered() == [("promoted",), ("seeded",)]
    shop.sql("insert into raw.orders values (5, 'west', 100)")
    assert shop.dbt("build").actions == {"ids": "incremental"}

    shop.model("promoted", ORDERS, "table")
    shop.dbt("run", "--select", "promoted")
    shop.dbt("build")
    assert triggered() == [("seeded",)]
    assert shop.sql("select count(*) from ids") == [(1 + 3 * 5,)]


def test_any_model_or_test_reads_a_lake_source_up_to_date(shop):
    def append(*amounts):
        deltalake.write_deltalake(lake, pyarrow.table({"amount": amounts}), mode="append")

    lake = shop.directory / "payments"
    payments = {"name": "payments", "config": {"meta": {"format": "delta", "location": str(lake)}}}
    payments["columns"] = [{"name": "amount", "data_tests": ["unique"]}]
    shop.write("models/sources.yml", {"sources": [{"name": "lake", "tables": [payments]}]})
    total = "select sum(amount) as total from {{ source('lake', 'payments') }}"
    shop.model("plain", total, "table")
    shop.model("dynamic", total, refresh_mode="incremental")
    append(1, 2)
    shop.dbt("build", "--threads", "4")
    append(2)
    shop.dbt("run", "--select", "plain")
    assert shop.rows("plain") == [(5,)]
    assert [result.status for result in shop.dbt("test", succeeds=False).results.values()] == ["fail"]
    assert shop.dbt("run", "--select", "dynamic").actions == {"dynamic": "incremental"}
    assert shop.rows("dynamic") == [(5,)]
