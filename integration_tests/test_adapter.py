"""`type: dynamic` is dbt-duckdb to a project, and shares its file with other processes."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import duckdb
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.adapters.events.logging import AdapterLogger

ORDERS = "select id, region, amount from {{ source('raw', 'orders') }}"
PLUGIN = """
import os, pyarrow
from dbt.adapters.duckdb.plugins import BasePlugin

class Plugin(BasePlugin):
    def load(self, source):
        return pyarrow.table({"amount": [1, int(os.environ["SHOP_AMOUNT"])]})
"""
HOLD = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print('held', flush=True); sys.stdin.read()"


@contextmanager
def other_process(database):
    """Try to take the file. Closing the process's input lets go of it."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", HOLD, database], text=True, **pipes) as process:
        process.has_file = process.stdout.readline() == "held\n"
        yield process


def is_free(database):
    with other_process(database) as process:
        return process.has_file


def test_a_duckdb_project_runs_after_changing_its_type(shop):
    shop.write(
        "macros/engine.sql",
        """{% macro engine() %}{{ return(adapter.dispatch('engine')()) }}{% endmacro %}
        {% macro default__engine() %}{{ return('other') }}{% endmacro %}
        {% macro duckdb__engine() %}{{ return('duckdb') }}{% endmacro %}""",
    )
    shop.model("types", "select '{{ target.type }}', '{{ adapter.type() }}', '{{ engine() }}'", "table")
    shop.model("exported", ORDERS, "external", location=str(shop.directory / "orders.parquet"))
    shop.model("orders", ORDERS)
    stock = {"type": "duckdb", "keep_open": False}
    shop.profile(**stock)
    assert list(shop.dbt("run", succeeds=False).errors) == ["orders"]

    shop.profile()
    assert shop.dbt("run").actions == {"orders": "full"}
    assert shop.rows("types") == [("duckdb", "duckdb", "duckdb")]
    assert shop.rows("exported") == shop.rows("orders")

    shop.profile(**stock)
    assert "dynamic_table" in shop.dbt("run", "--select", "orders", succeeds=False).errors["orders"]


def test_the_package_form_can_be_installed_beside_the_adapter(shop):
    package = shop.directory / "dbt_packages/dynamic_tables"
    shutil.copytree(Path(__file__).parents[1] / "macros", package)
    shop.write("packages.yml", {"packages": [{"local": str(package)}]})
    shop.model("orders", ORDERS, refresh_mode="incremental")
    shop.dbt("run")
    shop.sql("delete from raw.orders where id = 1")
    assert shop.dbt("run").actions == {"orders": "incremental"}


def test_the_file_is_released_after_every_command_unless_the_profile_keeps_it(shop):
    shop.model("orders", ORDERS)
    shop.dbt("run")
    assert is_free(shop.database)
    shop.dbt("show", "--inline", "select nothing", succeeds=False)
    assert is_free(shop.database)

    shop.profile(keep_open=True)
    shop.dbt("run")
    assert not is_free(shop.database)
    DuckDBConnectionManager.close_all_connections()


def test_dbt_waits_for_the_file_but_not_for_ever(shop, monkeypatch):
    shop.model("orders", ORDERS)
    with other_process(shop.database) as process:
        shop.profile(lock_wait_seconds=0.2)
        log = shop.dbt("run", succeeds=False).log
        assert "still holds the database after 0.2 seconds" in log and "Traceback" not in log

        shop.profile()
        monkeypatch.setattr(AdapterLogger, "info", lambda _, note: "Waiting" in note and process.stdin.close())
        assert shop.dbt("run").actions == {"orders": "full"}
        assert process.stdin.closed


def test_refreshes_use_the_settings_of_the_profile_and_leak_none(shop):
    settings = "select name, value from duckdb_settings()"
    shop.profile(settings={"TimeZone": "Asia/Tokyo"})
    hours = "select hour(to_timestamp(amount * 3600)) as hour from {{ source('raw', 'orders') }} where id = 1"
    shop.model("before", settings, "table")
    shop.model("hours", f"-- {{{{ ref('before') }}}}\n{hours}", refresh_settings={"threads": 1})
    shop.model("after", f"-- {{{{ ref('hours') }}}}\n{settings}", "table")
    shop.dbt("run")
    assert shop.rows("hours") == [(19,)]
    assert shop.rows("before") == shop.rows("after")

    shop.sql("update raw.orders set amount = 11 where id = 1")
    shop.refresh()
    assert shop.rows("hours") == [(20,)]


def test_a_model_reads_files_and_attached_databases(shop):
    crm, rates = shop.directory / "crm.duckdb", shop.directory / "rates.csv"
    with duckdb.connect(crm) as connection:
        connection.execute("create table teams as select 'east' as region, 'Owls' as team")
    rates.write_text("region,rate\neast,2\n")
    shop.profile(attach=[{"path": str(crm), "read_only": True}], disable_transactions=True)
    sources = [
        {"name": "raw", "tables": [{"name": "orders"}]},
        {"name": "crm", "database": "crm", "schema": "main", "tables": [{"name": "teams"}]},
        {
            "name": "files",
            "tables": [{"name": "rates", "config": {"meta": {"external_location": str(rates)}}}],
        },
    ]
    shop.write("models/sources.yml", {"sources": sources})
    shop.model(
        "bonus",
        """select team, sum(amount * rate) as bonus from {{ source('raw', 'orders') }}
        join {{ source('crm', 'teams') }} using (region) join {{ source('files', 'rates') }} using (region)
        group by team""",
        alias="Team Bonus",
        schema="pay",
    )
    shop.dbt("run")
    rates.write_text("region,rate\neast,10\n")
    shop.dbt("run")
    assert shop.rows('main_pay."Team Bonus"') == [("Owls", 300)]


def test_a_model_reads_what_a_plugin_loads(shop, monkeypatch):
    kinds = ("view", "table")
    shop.write("plugins/amounts_plugin.py", PLUGIN)
    shop.profile(module_paths=[str(shop.directory / "plugins")], plugins=[{"module": "amounts_plugin"}])
    meta = {kind: {"plugin": "amounts_plugin", "materialization": kind} for kind in kinds}
    tables = [{"name": f"as_{kind}", "config": {"meta": meta[kind]}} for kind in kinds]
    shop.write("models/sources.yml", {"sources": [{"name": "loaded", "tables": tables}]})
    for kind in kinds:
        shop.model(f"on_{kind}", f"select sum(amount) as total from {{{{ source('loaded', 'as_{kind}') }}}}")
    for amount in (10, 20):
        monkeypatch.setenv("SHOP_AMOUNT", str(amount))
        shop.dbt("run")
        assert shop.rows("on_view") == shop.rows("on_table") == [(1 + amount,)]
