"""A table is never called fresh when an input of it stands still between dbt runs."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest

from dynamic_tables import DynamicTableError
from dynamic_tables.cli import main
from dynamic_tables.project import find_target
from dynamic_tables.project.recompile import recompile
from dynamic_tables.refresh.access import read_graph
from dynamic_tables.reports.status import table_statuses

ORDERS = "{{ source('raw', 'orders') }}"
COUNTED = "{% set n = run_query('select count(*) from raw.orders')[0][0] if execute %} select {{ n }} as n"
LAG = {"target_lag": "1 hour"}


def needs(shop):
    with shop.tables() as tables:
        return {s.table[5:]: {each["name"]: each["reason"] for each in s.needs_dbt} for s in tables.status()}


def use_package(shop):
    shop.profile(type="duckdb", keep_open=False)
    shutil.copytree(Path(__file__).parents[1] / "macros", shop.directory / "dbt_packages" / "dynamic_tables")


@pytest.mark.parametrize("package", [False, True])
def test_inputs_that_only_dbt_updates_are_listed_and_warned_of_once(shop, package):
    if package:
        use_package(shop)
    shop.write("seeds/rates.csv", "rate\n1\n")
    shop.model("raw_copy", f"from {ORDERS}", "incremental")
    shop.model("stored", "from {{ ref('raw_copy') }}", "table")
    shop.model("stamp", "select '{{ run_started_at }}' as started", "ephemeral")
    shop.model("through", "from {{ ref('stored') }}, {{ ref('stamp') }}", "view")
    shop.model("mart", "from {{ ref('through') }}", **LAG)
    shop.model("counted", COUNTED, **LAG)
    shop.model("child", "from {{ ref('mart') }}, {{ ref('counted') }}", **LAG)
    hook = "select '{{ run_started_at }}'"
    shop.model("plain", f"{{# run_query() #}} from {ORDERS}, {{{{ ref('rates') }}}}", post_hook=hook, **LAG)
    assert shop.dbt("build").log.count("is only as fresh as") == 2
    mart = {
        "raw_copy": "it is materialized as incremental",
        "stored": "it is materialized as table",
        "through": "its Jinja reads the time of the run",
    }
    counted = {"counted": "its Jinja queries data"}
    assert needs(shop) == {"mart": mart, "counted": counted, "child": mart | counted, "plain": {}}
    shop.refresh()
    with shop.tables() as tables:
        conditions = {status.table: status.condition for status in tables.status("child", "plain")}
        assert conditions == {"main.plain": "fresh", "main.child": "needs_dbt"}
        assert "counted" in tables.verify("child").detail
    assert "is only as fresh as" not in shop.dbt("run", "--select", "counted").log


def test_jinja_is_followed_into_macros(shop):
    macros = """
    {% macro today() %}{{ return(adapter.dispatch('today', 'shop')()) }}{% endmacro %}
    {% macro default__today() %}date '{{ modules.datetime.date.today() }}'{% endmacro %}
    {% macro audit() %}{% do run_query('select 1') %}select 1{% endmacro %}
    {% macro names(relation) %}{{ get_columns_in_relation(relation) | map(attribute='name') | join(', ') if execute }}
    {% endmacro %}
    {% macro get_relations__last() %}{{ run_query('select 1')[0][0] }}{% endmacro %}
    {% macro logged(statement) %}{{ log(run_started_at) }}{{ statement }}{% endmacro %}"""
    shop.write("macros/all.sql", macros)
    shop.configure(vars={"as_of": "{{ run_started_at }}"})
    daily = {"name": "daily", "meta": {"external_location": "range({{ modules.datetime.date.today().day }})"}}
    shop.write("models/files.yml", {"sources": [{"name": "files", "tables": [daily]}]})
    shop.model("guarded", "select {{ get_relations__last() if execute else 0 }} as n")
    shop.model("from_var", "select '{{ var('as_of') }}' as moment")
    shop.model("of_today", "from {{ source('files', 'daily') }}")
    shop.model("harmless", "{{ logged('select 1 as n') }}")
    shop.model("dated", "select {{ today() }} as day")
    shop.model("spine", "{{ date_spine('day', \"date '2024-01-01'\", 'current_date') }}")
    shop.model("starred", "select {{ names(source('raw', 'orders')) }} from " + ORDERS, post_hook="{{ audit() }}")
    shop.dbt("run")
    assert needs(shop) == {
        "dated": {"dated": "its Jinja reads the time of the run"},
        "spine": {"spine": "its Jinja queries data"},
        "starred": {},
        "guarded": {"guarded": "its Jinja queries data"},
        "from_var": {"from_var": "its Jinja reads the time of the run"},
        "of_today": {"of_today": "its Jinja reads the time of the run"},
        "harmless": {},
    }


def test_a_run_of_a_parent_alone_updates_the_list_of_its_descendants(shop):
    shop.model("parent", f"from {ORDERS}")
    shop.model("between", "from {{ ref('parent') }}", "view")
    shop.model("child", "from {{ ref('between') }}")
    shop.dbt("run")
    for materialized, flags, reason in [
        ("table", [], "it is materialized as table"),
        ("dynamic_table", [], None),
        ("dynamic_table", ["--empty"], "it is an ordinary table until it is run in full"),
    ]:
        shop.model("parent", f"from {ORDERS}", materialized)
        log = shop.dbt("run", "--select", "parent", *flags).log
        assert needs(shop)["child"] == ({"parent": reason} if reason else {})
        assert ("child is only as fresh as" in log) == bool(reason)
    shop.dbt("run", "--select", "child")
    assert needs(shop)["child"].keys() == {"parent"}


def test_recompiling_runs_the_listed_inputs_in_graph_order(shop):
    config = "{{ config(unique_key='id', strategy='check', check_cols='all') }}"
    shop.write(
        "snapshots/seen.sql", "{% snapshot seen %}" + config + "select * from {{ ref('first') }}{% endsnapshot %}"
    )
    shop.model("first", f"from {ORDERS}", "table")
    shop.write("models/last.py", "def model(dbt, session):\n    return dbt.ref('seen')\n")
    shop.model("first/unrelated", f"from {ORDERS}", "table")
    shop.model("total", "select count(*) as n from {{ ref('last') }}", **LAG)
    shop.dbt("build")
    assert needs(shop)["total"].keys() == {"first", "seen", "last"}
    shop.sql("insert into raw.orders values (5, 'east', 1)")
    with shop.tables() as tables:
        statuses = table_statuses(read_graph(tables.engine))
    recompile(find_target(shop.directory, shop.directory), statuses, None)
    assert (shop.rows("total"), len(shop.rows("unrelated"))) == ([(5,)], 4)


@pytest.mark.parametrize("package", [False, True])
def test_a_sample_is_not_the_definition(shop, package):
    if package:
        use_package(shop)
    shop.sql(
        "alter table raw.orders add column placed timestamp; update raw.orders set placed = now() - to_days(id * 2)"
    )
    table = {"name": "orders", "config": {"event_time": "placed"}}
    shop.write("models/sources.yml", {"sources": [{"name": "raw", "tables": [table]}]})
    shop.model("total", f"select count(*) as n from {ORDERS}")
    shop.dbt("run", "--sample", "3 days")
    assert (shop.rows("total"), needs(shop)) == ([(1,)], {})
    shop.dbt("run")
    assert (shop.rows("total"), needs(shop)) == ([(4,)], {"total": {}})


def test_a_locked_configuration(shop):
    shop.profile(config_options={"lock_configuration": True})
    shop.model("plain", f"from {ORDERS}", "view")
    shop.model("total", "select count(*) as n from {{ ref('plain') }}")
    assert shop.dbt("run").actions == {"total": "full"}
    shop.sql("delete from raw.orders where id = 1")
    assert (shop.dbt("run").actions, shop.rows("total")) == ({"total": "incremental"}, [(3,)])


def write_prices(shop, plugin, *prices):
    if plugin == "excel":
        book = openpyxl.Workbook()
        for row in [("item", "price"), *enumerate(prices)]:
            book.active.append(row)
        book.save(shop.directory / "prices.xlsx")
        return
    with closing(sqlite3.connect(shop.directory / "prices.db")) as other, other:
        other.executescript("drop table if exists prices; create table prices (item int, price int)")
        other.executemany("insert into prices values (?, ?)", enumerate(prices))


@pytest.mark.parametrize(("plugin", "kind"), [("excel", "table"), ("excel", "view"), ("sqlalchemy", "table")])
def test_a_plugin_source_is_loaded_again_by_each_refresh(shop, capsys, monkeypatch, plugin, kind):
    monkeypatch.chdir(shop.directory)
    config = {"config": {"connection_url": f"sqlite:///{shop.directory}/prices.db"}} if plugin == "sqlalchemy" else {}
    shop.profile(plugins=[{"module": plugin, **config}])
    where = {"table": "prices"} if config else {"external_location": str(shop.directory / "prices.xlsx")}
    table = {"name": "prices", "config": {"meta": {"plugin": plugin, "materialization": kind, **where}}}
    shop.write("models/sources.yml", {"sources": [{"name": "sheets", "tables": [table]}]})
    shop.model("dear", "select item, price from {{ ref('staged') }} where price > 1")
    shop.model("staged", "select 0 as item, 0 as price", "view")
    shop.dbt("run")
    shop.model("staged", "from {{ source('sheets', 'prices') }}", "view")
    write_prices(shop, plugin, 1, 2, 3)
    shop.dbt("run", "--select", "staged")
    assert main(["verify", "--refresh"]) == 0

    def refresh():
        capsys.readouterr()
        assert main(["refresh", "--json"]) == 0
        (result,) = json.loads(capsys.readouterr().out)
        return result["action"], result["rows_inserted"], result["rows_deleted"]

    assert refresh() == ("no_change", 0, 0)
    write_prices(shop, plugin, 1, 2, 4)
    assert (refresh(), shop.rows("dear")) == (("incremental", 1, 1), [(1, 2), (2, 4)])
    write_prices(shop, plugin, 1, 2, 5)
    if config:
        with pytest.raises(DynamicTableError, match="main.dear: .*in the dbt profile"):
            shop.refresh()
    else:
        assert (shop.refresh(), shop.rows("dear")) == ({"main.dear": "incremental"}, [(1, 2), (2, 5)])
    write_prices(shop, plugin, 6)
    assert (shop.dbt("run").actions, shop.rows("dear")) == ({"dear": "incremental"}, [(0, 6)])
