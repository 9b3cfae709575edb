"""The command line and the runner on a dbt project."""

import json
import time

import pytest

from dynamic_tables.cli import main
from dynamic_tables.project import find_target, run_dbt
from runner.harness import Site, eventually, fetch
from runner.ledger import MODELS, SOURCES, Ledger

EAGER = {"target_lag": "1 second", "refresh_mode": "incremental"}
TOTAL = "select sum(amount) as total from {{ source('raw', 'orders') }}"


@pytest.fixture
def site(shop):
    with Site(shop.database, ["--project-dir", str(shop.directory), "--profiles-dir", str(shop.directory)]) as site:
        yield site


def test_commands_find_the_project_and_its_orphans(shop, capsys, monkeypatch):
    def command(*words):
        capsys.readouterr()
        assert main([*words, "--json"]) == 0
        return {row["table"]: row for row in json.loads(capsys.readouterr().out)}

    shop.model("total", TOTAL, alias="grand_total", tags=["finance"], **EAGER)
    shop.model("doubled", "select 2 * total as n from {{ ref('total') }}", **EAGER)
    shop.model("renamed", TOTAL)
    shop.dbt("run")
    with shop.tables() as tables:
        tables.create("from_python", "select 1 as n")
    monkeypatch.chdir(shop.directory / "models")
    monkeypatch.setenv("DBT_PROFILES_DIR", str(shop.directory))

    shop.sql("insert into raw.orders values (5, 'east', 8)")
    results = command("refresh", "--select", "tag:finance+")
    assert {table: row["action"] for table, row in results.items()} == {
        "main.grand_total": "incremental",
        "main.doubled": "incremental",
    }
    assert list(command("status", "total")) == ["main.grand_total"]

    (shop.directory / "models" / "doubled.sql").unlink()
    shop.model("renamed", TOTAL, alias="new_name")
    shop.dbt("run")
    orphans = ["main.doubled", "main.renamed"]
    assert sorted(table for table, row in command("status").items() if row["orphan"]) == orphans
    assert "now builds new_name" in command("orphans")["main.renamed"]["reason"]
    assert sorted(command("drop", "--orphans")) == orphans
    assert sorted(command("status")) == ["main.from_python", "main.grand_total", "main.new_name"]


def test_dbt_run_races_the_runner_and_a_writer(shop, site):
    def define(extra):
        for name, sql in MODELS.items():
            for parent in MODELS.keys() - {name}:
                for word in ("from", "join"):
                    sql = sql.replace(f"{word} {parent}", f"{word} {{{{ ref('{parent}') }}}}")
            shop.model(name, sql, **EAGER)
        shop.model("extra", f"select count(*) + {extra} as n from {{{{ ref('sales') }}}}", **EAGER)

    ledger = Ledger(site)
    site.sql(SOURCES)
    define(0)
    shop.dbt("run")
    runner = site.start("--listen", "0")
    with ledger.writing(pause=0.5):
        for step, flags in enumerate([[], ["--full-refresh", "--select", "by_customer", "extra"]], start=1):
            define(step)
            version = ledger.version
            run_dbt(find_target(shop.directory, shop.directory), ["run", *flags])
            assert ledger.oldest_version_shown() >= (0 if flags else version)
    settled = time.time()
    ledger.write()
    site.shows("select n - (select count(*) from orders) from extra", [(2,)])
    eventually(lambda: ledger.oldest_version_shown() == ledger.version, pause=0.3)
    assert ledger.actions_since(settled) == {"incremental"}
    assert "ERROR" not in runner.log

    (shop.directory / "models" / "extra.sql").unlink()
    shop.dbt("parse")
    runner.logs("main.extra is an orphan")
    eventually(lambda: b"no enabled model extra" in fetch(f"{runner.url}api/overview").read())
    assert runner.stop() == 0


def test_recompiling_and_isolation_use_the_projects_target(shop, site):
    lookup = "{% set rows = run_query('select max(id) from raw.orders') %}"
    shop.model("compiled", lookup + "select {{ rows[0][0] if execute else 0 }} as n")
    shop.model("apart", TOTAL, computing_resource="isolated", **EAGER)
    shop.dbt("run")
    shop.model("unfinished", "select 1 as n")
    site.sql("insert into raw.orders values (9, 'east', 8)")
    runner = site.start("--recompile-every", "3 seconds")
    runner.logs("main.apart: incremental")
    runner.logs("dbt has compiled the models again")
    assert runner.stop() == 0
    assert site.sql("from compiled, apart") == [(9, 50)]
    assert ("unfinished",) not in site.sql("show tables")
