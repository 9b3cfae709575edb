"""The package under stock dbt-duckdb and stock dbt-trino, and the runner's adoption of what it registers."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from dynamic_tables import DynamicTables, cli
from dynamic_tables.config import FOREIGN_KEYS, MODEL_KEYS
from dynamic_tables.errors import Interrupted
from dynamic_tables.project import find_target

PACKAGE = Path(__file__).parents[2] / "macros"
REVENUE = "select region, sum(amount) as revenue from {{ ref('large_orders') }} group by region"


class OnDuckDB:
    def __init__(self, project):
        self.project, self.schema, self.sql, self.tables = project, "main", project.sql, project.tables
        project.profile(type="duckdb", threads=2)
        self.orders = "raw.orders"


class OnTrino:
    def __init__(self, project, lake):
        from integration_tests.trino.cluster import profile

        self.project, self.schema, self.sql, self.orders = project, lake.schema, lake.sql, "orders"
        project.write("profiles.yml", {"shop": {"target": "dev", "outputs": {"dev": profile(lake.port, lake.schema)}}})
        source = {"name": "raw", "schema": lake.schema, "tables": [{"name": "orders"}]}
        project.write("models/sources.yml", {"sources": [source]})
        rows = "(1, 'east', 10), (2, 'east', 20), (3, 'west', 5), (4, null, 7)"
        lake.sql(f"create table orders (id, region, amount) as values {rows}")

    @contextmanager
    def tables(self):
        from dynamic_tables.engines.trino import connect

        yield DynamicTables(connect(find_target(self.project.directory, self.project.directory, "dev", "shop", {})))


def install(site):
    packages = site.project.directory / "dbt_packages"
    packages.mkdir()
    (packages / "dynamic_tables").symlink_to(PACKAGE)  # What `dbt deps` makes of a local package.
    site.project.write("packages.yml", {"packages": [{"local": str(PACKAGE)}]})
    large = (
        "select * from {{ source('raw', 'orders') }} where amount > 5 and id is distinct from length('it''s;\\') * 99"
    )
    site.project.model("large_orders", large, materialized="view")
    site.project.model("revenue", REVENUE, target_lag="1 minute", refresh_mode="incremental")
    return site


@pytest.fixture
def on_duckdb(shop):
    return install(OnDuckDB(shop))


@pytest.fixture
def on_trino(shop, lake):
    return install(OnTrino(shop, lake))


def run(site, *args):
    """What dbt did with the model."""
    response = site.project.dbt("run", *args).results["revenue"].adapter_response
    return response["code"] if response.get("code") in ("unchanged", "reconfigured") else "built"


def refresh(site):
    with site.tables() as tables:
        return tables.refresh("revenue")[-1].action


def revenue(site):
    return dict(site.sql("select * from revenue"))


@pytest.mark.parametrize("engine", ["on_duckdb", pytest.param("on_trino", marks=pytest.mark.short)])
def test_dbt_builds_and_the_runner_maintains(request, capsys, engine):
    site = request.getfixturevalue(engine)
    assert run(site) == "built"
    assert revenue(site) == {"east": 30, None: 7}
    assert refresh(site) == "full"

    site.sql(f"insert into {site.orders} values (5, 'west', 8)")
    assert run(site, "--select", "revenue") == "unchanged"
    assert revenue(site) == {"east": 30, None: 7}
    assert refresh(site) == "incremental"
    assert revenue(site) == {"east": 30, "west": 8, None: 7}

    site.project.dbt("run-operation", "dynamic_tables.status")
    assert re.search(rf"{site.schema}\.revenue +incremental +active +3 +\d+ s", capsys.readouterr().out)


@pytest.mark.parametrize("engine", ["on_duckdb", "on_trino"])
def test_changes_to_the_model_reach_the_runner(request, engine):
    site = request.getfixturevalue(engine)
    run(site)
    refresh(site)
    site.project.model("revenue", REVENUE, freshness="5 min", refresh_mode="incremental")
    assert run(site, "--select", "revenue") == "reconfigured"
    with site.tables() as tables:
        assert tables.definition("revenue").config.target_lag.seconds == 300
    assert refresh(site) == "no_change"

    site.sql(f"delete from {site.orders} where id = 1")
    site.project.dbt("run-operation", "dynamic_tables.full_refresh", "--args", json.dumps({"model": "revenue"}))
    assert revenue(site) == {"east": 20, None: 7}
    assert refresh(site) == "full"
    assert revenue(site) == {"east": 20, None: 7}

    site.project.model("revenue", "select 'all' as region, 1 as revenue", materialized="table")
    run(site, "--select", "revenue")
    with site.tables() as tables:
        assert tables.definition("revenue") is None
    assert revenue(site) == {"all": 1}


def test_the_commands_and_the_scheduler_work_on_trino(on_trino, capsys):
    site, project = on_trino, on_trino.project
    project.model("revenue", "select region, amount as revenue from {{ ref('large_orders') }}", target_lag="1 second")
    run(site)
    capsys.readouterr()

    def command(name):
        where = ["--project-dir", str(project.directory), "--profiles-dir", str(project.directory)]
        assert cli.main([name, "revenue", "--json", *where]) == 0
        return json.loads(capsys.readouterr().out)[0]

    assert command("refresh")["action"] == "full"
    site.sql("insert into orders values (5, 'west', 8)")
    with site.tables() as tables:
        # The server is shared, and the scheduler takes on every table that has a lag.
        if others := [name for name in tables.records() if name.schema != site.schema]:
            tables.suspend(*others)
        with tables.runner():
            deadline = time.monotonic() + 300
            while tables.history("revenue")[0].action != "incremental" and time.monotonic() < deadline:
                time.sleep(3)
    assert revenue(site)["west"] == 8 and command("status")["rows"] == 4


def test_a_runner_and_dbt_run_at_the_same_time(on_trino):
    site, done = on_trino, threading.Event()
    run(site)
    refresh(site)
    site.sql("insert into orders values (5, 'west', 8)")
    site.project.model("revenue", REVENUE.replace("sum(", "max("), cluster_by="revenue", distribution_key="region")

    def keep_refreshing(tables):
        while not done.is_set():
            with suppress(Interrupted):
                tables.refresh("revenue")

    with site.tables() as tables:
        runner = threading.Thread(target=keep_refreshing, args=(tables,))
        runner.start()
        try:
            assert run(site, "--select", "revenue") == "built"
        finally:
            done.set()
            runner.join()
    refresh(site)
    assert sorted(site.sql("select * from revenue"), key=str) == [("east", 20), ("west", 8), (None, 7)]
    assert "bucket(region, 16)" in site.sql("show create table revenue")[0][0]


def test_dbt_waits_for_a_rebuild_of_the_model_that_it_replaces(on_trino, monkeypatch):
    """The runner has found its model current, and its statement starts only when dbt waits for it, or has finished."""
    from dynamic_tables.engines.trino.publication import Publication

    site, cleared, done = on_trino, threading.Event(), threading.Event()
    run(site)
    site.project.model("revenue", REVENUE.replace("sum(", "max("))
    looks = "select count(*) from system.runtime.queries where query like '%table_name = ''lock''%' and created > {}"
    looks = looks.format(f"from_unixtime({time.time()})")

    def check_and_dawdle(publication, check=Publication.check_model):
        check(publication)
        cleared.set()
        while not done.wait(1) and site.sql(looks)[0][0] < 2:
            pass

    with monkeypatch.context() as patch, site.tables() as tables, ThreadPoolExecutor() as pool:
        patch.setattr(Publication, "check_model", check_and_dawdle)
        rebuild = pool.submit(tables.refresh, "revenue")
        try:
            assert cleared.wait(300)
            log = site.project.dbt("run", "--select", "revenue").log
        finally:
            done.set()
    assert rebuild.result()[-1].action == "full"
    assert revenue(site) == {"east": 20, None: 7}
    assert "revenue: waiting for the runner" in log
    assert refresh(site) == "full" and revenue(site) == {"east": 20, None: 7}


def test_the_runner_starts_no_rebuild_of_a_model_that_dbt_has_replaced(on_trino, monkeypatch):
    from dynamic_tables.engines.trino.lease import Lease

    site = on_trino
    run(site)
    site.project.model("revenue", REVENUE.replace("sum(", "max("))

    def deploy_first(lease, table, replacing=Lease.replacing):
        assert run(site, "--select", "revenue") == "built"
        return replacing(lease, table)

    monkeypatch.setattr(Lease, "replacing", deploy_first)
    with pytest.raises(Interrupted, match="dbt changed the model"):
        refresh(site)
    assert revenue(site) == {"east": 20, None: 7}


def test_a_failed_build_is_tried_again(on_duckdb):
    run(on_duckdb)
    on_duckdb.project.model("revenue", "select cast(region as integer) as n from {{ ref('large_orders') }}")
    for _ in range(2):
        assert "revenue" in on_duckdb.project.dbt("run", succeeds=False).errors
    assert revenue(on_duckdb) == {"east": 30, None: 7}


def test_a_dropped_table_is_not_adopted_again(on_duckdb):
    run(on_duckdb)
    with on_duckdb.tables() as tables:
        tables.drop("revenue")
        assert tables.status() == []


def test_wrong_config_is_named(on_duckdb):
    project = on_duckdb.project
    project.model("revenue", REVENUE, target_lag="5 minuts")
    project.model("by_nothing", REVENUE, cluster_by="nothing")
    project.model("odd_start", REVENUE, refresh_start="soon")
    errors = project.dbt("run", succeeds=False).errors
    assert "revenue: target_lag '5 minuts' is not a duration" in errors["revenue"]
    assert "by_nothing: cluster_by names nothing" in errors["by_nothing"]
    with on_duckdb.tables() as tables:
        (status,) = tables.status()
    assert status.state == "suspended" and "odd_start: refresh_start 'soon'" in status.last_error


def test_the_package_knows_every_config_key():
    listed = (PACKAGE / "package/config.sql").read_text().partition("endmacro")[0]
    assert set(re.findall(r"'(\w+)'", listed)) == MODEL_KEYS - FOREIGN_KEYS
