"""Stock dbt-postgres and the package against the server, as dbt Cloud would reach it."""

import json
import shutil
from pathlib import Path

import duckdb
import pytest

from dynamic_tables.server.logins import Logins
from integration_tests.tpch import data
from integration_tests.tpch.live import COMMITS_SHOWN, EXAMPLE, OrderSystem
from runner.harness import PASSWORD, Site, eventually

PACKAGE = Path(__file__).parents[2] / "macros"
ORDERS = "{{ source('raw', 'orders') }}"
TOTALS = f"select region, sum(amount) as amount from {ORDERS} group by region"


@pytest.fixture
def site(shop):
    shutil.copytree(PACKAGE, shop.directory / "dbt_packages" / "dynamic_tables")
    shop.write("packages.yml", {"packages": [{"local": str(PACKAGE)}]})
    with Site(shop.database) as site:
        yield site


def connect(shop, server, profile="shop", **keys):
    client = server.client()
    login = {"host": "127.0.0.1", "port": client.info.port, "user": "admin", "password": PASSWORD}
    output = {"type": "postgres", "dbname": "shop", "schema": "main", "threads": 4} | login | keys
    shop.write("profiles.yml", {profile: {"target": "cloud", "outputs": {"cloud": output}}})
    return client


def actions(run):
    dynamic = (each for each in run.results.values() if each.node.config.get("materialized") == "dynamic_table")
    return {each.node.name: each.adapter_response["code"] for each in dynamic}


def test_the_four_layers_with_a_seed_a_view_tests_and_docs(shop, site):
    shutil.copytree(EXAMPLE, shop.directory, dirs_exist_ok=True)
    with duckdb.connect(shop.database) as connection:
        connection.execute("drop table raw.orders")
        data.load(connection, data.generate(0.01), "raw")
    shop.write("seeds/targets.csv", "region,goal,since\nASIA,1.5,2020-01-01\nEUROPE,2,2021-01-01\n")
    shop.model("goals", "select region, goal from {{ ref('targets') }}", "view")
    joined = "{{ ref('ads_region_revenue') }} join {{ ref('goals') }} using (region)"
    reached = f"select region, sum(revenue) / max(goal) as share from {joined} group by 1"
    shop.model(
        "reached", reached, meta={"refresh_mode": "incremental"}, persist_docs={"relation": True, "columns": True}
    )
    region = {
        "name": "region",
        "description": "It's 100% a name.",
        "data_tests": ["unique", {"relationships": {"arguments": {"to": "ref('targets')", "field": "region"}}}],
    }
    shop.write("models/reached.yml", {"models": [{"name": "reached", "description": "So far.", "columns": [region]}]})
    flags = ["--vars", "{target_lag: 1 second}"]
    with connect(shop, site.serve(), "example") as client:
        first = shop.dbt("build", *flags)
        assert list(actions(first).values()) == ["full"] * 12
        assert [each.status for each in first.results.values() if each.node.resource_type == "test"] == ["pass"] * 5
        shop.write("seeds/targets.csv", "region,goal,since\nASIA,3.0,2020-01-01\n")
        second = actions(shop.dbt("build", *flags))
        assert second.pop("reached") == "incremental" and set(second.values()) == {"no_change"}
        OrderSystem(client, 5).commit()
        eventually(lambda: client.execute(COMMITS_SHOWN).fetchall() == [(1,)])
        shop.dbt("docs", "generate", *flags)
    latest = site.json("history", "ads_region_revenue")
    assert [each["action"] for each in latest if each["action"] != "no_change"] == ["incremental", "full"]
    assert [each["ok"] for each in site.json("verify", "--refresh")] == [True] * 12
    documented = json.loads((shop.directory / "target" / "catalog.json").read_text())["nodes"]
    assert len(documented) == 14
    assert documented["model.example.reached"]["metadata"]["comment"] == "So far."
    assert documented["model.example.reached"]["columns"]["region"]["comment"] == "It's 100% a name."


def test_a_model_through_its_life(shop, site, capsys):
    shop.model("totals", TOTALS, meta={"target_lag": "immediate", "refresh_mode": "incremental", "owner": "sales"})
    with connect(shop, site.serve()) as client:

        def west():
            return client.execute("select amount from totals where region = 'west'").fetchone()[0]

        assert actions(shop.dbt("run")) == {"totals": "full"}
        client.execute("insert into raw.orders values (5, 'west', 1)")
        assert west() == 6

        shop.model("totals", TOTALS.replace("sum(amount)", "sum(region::int)"), target_lag="immediate")
        assert "main.totals: Conversion Error" in shop.dbt("run", succeeds=False).errors["totals"]
        shop.model("totals", TOTALS, meta={"target_lagg": "1 hour"})
        assert "Did you mean target_lag?" in shop.dbt("run", succeeds=False).errors["totals"]
        shop.model("totals", TOTALS, target_lag="1 hour", on_configuration_change="continue")
        assert "keeps its old config" in shop.dbt("run").log
        assert actions(shop.dbt("run", "--empty")) == {"totals": "no_change"}
        client.execute("insert into raw.orders values (6, 'west', 1)")
        assert west() == 7

        assert actions(shop.dbt("run", "--full-refresh")) == {"totals": "full"}
        shop.dbt("run-operation", "dynamic_tables.status")
        assert ["main.totals", "incremental", "active", "3"] in [
            line.split()[:4] for line in capsys.readouterr().out.splitlines()
        ]
        shop.model("totals", TOTALS, "table")
        shop.dbt("run")
        assert west() == 7 and site.json("status") == []


def test_frozen_rows_survive_and_other_materializations_work(shop, site):
    shop.write(
        "models/sources.yml",
        {
            "sources": [
                {
                    "name": "raw",
                    "config": {"meta": {"change_capture": "binlog", "format": "ours"}},
                    "tables": [{"name": "orders"}],
                }
            ]
        },
    )
    shop.model("kept", f"select id, amount from {ORDERS}", frozen_where="id < 3")
    shop.model("merged", f"select * from {ORDERS}", "incremental", unique_key="id")
    day = """{{ dbt.dateadd('day', 'id', "date '2030-01-01'") }}"""
    shop.model("dated", f"select id, to_char({day}, 'MM/DD') as day from {{{{ ref('merged') }}}}")
    check = "{{ config(unique_key='id', strategy='check', check_cols='all') }} select * from " + ORDERS
    shop.write("snapshots/seen.sql", "{% snapshot seen %}" + check + "{% endsnapshot %}")
    with connect(shop, site.serve()) as client:
        assert "dated is only as fresh as the last dbt run of merged" in shop.dbt("build").log
        client.execute("delete from raw.orders where id = 1; update raw.orders set amount = 0 where id = 4")
        shop.model("kept", f"select id, amount, region from {ORDERS}", frozen_where="id < 3")
        assert "They have NULL in region" in shop.dbt("build").log
        shop.model("kept", f"select id from {ORDERS}", "table", frozen_where="id < 3")
        assert "cannot be computed again" in shop.dbt("run", succeeds=False).log
        assert client.execute("select id, amount from kept order by 1").fetchall() == [(1, 10), (2, 20), (3, 5), (4, 0)]
        assert client.execute("select max(day), (select count(*) from seen) from dated").fetchall() == [("01/05", 5)]
    assert site.json("explain", "kept")[0]["sources"] == {"raw.orders": "binlog"}


def test_a_read_only_user_cannot_deploy(shop, site):
    shop.model("totals", TOTALS)
    Logins.beside(shop.database).add("reader", PASSWORD, read_only=True)
    connect(shop, site.serve(), user="reader").close()
    assert "a deploy needs a user who may write" in shop.dbt("run", succeeds=False).log
    assert site.json("status") == []
