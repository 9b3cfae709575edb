import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
from deltalake import write_deltalake

TOTAL = "select sum(amount) as amount from {}"
ORDERS = "{{ source('raw', 'orders') }}"


def declare(shop, **tables):
    listed = [{"name": name} | keys for name, keys in tables.items()]
    shop.write("models/sources.yml", {"sources": [{"name": "raw", "tables": listed}]})


def command_line_refresh(shop):
    where = ["--project-dir", shop.directory, "--profiles-dir", shop.directory]
    command = [Path(sys.executable).with_name("dbt-dynamic"), "refresh", "--json", *where]
    return {result["table"]: result["action"] for result in json.loads(subprocess.check_output(command))}


def tables_with_triggers(shop):
    return {name for (name,) in shop.sql("select table_name from duckdb_triggers()")}


def test_seeds_tables_and_incremental_models_work_under_binlog(shop):
    shop.write("seeds/fees.csv", "amount\n1\n")
    shop.model("swapped", f"select * from {ORDERS}", "table")
    shop.model("merged", f"select * from {ORDERS}", "incremental", unique_key="id", incremental_strategy="merge")
    inputs = [ORDERS, *(f"{{{{ ref('{name}') }}}}" for name in ("fees", "swapped", "merged"))]
    everything = " union all ".join(f"select amount from {name}" for name in inputs)
    shop.model("total", TOTAL.format(f"({everything})"), base_table_cdc_format="binlog", refresh_mode="incremental")
    shop.dbt("build")
    assert tables_with_triggers(shop) == {"orders", "fees"}

    shop.write("seeds/fees.csv", "amount\n2\n")
    shop.sql("update raw.orders set amount = 0 where id = 1")
    assert shop.dbt("build").actions == {"total": "incremental"}
    assert shop.rows("total") == [(3 * 32 + 2,)]

    shop.write("seeds/fees.csv", "amount\n3\n")
    shop.dbt("seed", "--full-refresh")
    assert shop.refresh() == {"main.total": "full"}
    assert shop.rows("total") == [(3 * 32 + 3,)]


def test_source_keys_switch_the_capture(shop):
    shop.model("total", TOTAL.format(ORDERS), refresh_mode="incremental")
    actions = []
    for method in ("binlog", "append_only"):
        declare(shop, orders={"meta": {"change_capture": method, "binlog_ttl": "1 day"}})
        shop.sql("insert into raw.orders values (5, 'east', 100)")
        actions.append((shop.dbt("run").actions["total"], tables_with_triggers(shop)))
    assert actions == [("full", {"orders"}), ("incremental", set())]
    assert shop.rows("total") == [(242,)]


def test_files_and_lakes_through_dbt_and_the_command_line(shop, monkeypatch):
    def land(name, amount):
        shop.write(f"landing/{name}.csv", f"amount\n{amount}\n")
        write_deltalake(shop.directory / "payments", pa.table({"amount": [amount]}), mode="append")

    monkeypatch.chdir(shop.directory)
    unique = [{"name": "amount", "data_tests": ["unique"]}]
    declare(
        shop,
        landed={"meta": {"external_location": "landing/*.csv"}},
        payments={"meta": {"format": "delta", "location": "payments"}, "columns": unique},
    )
    shop.model("staged", "select * from {{ source('raw', 'landed') }}", "view")
    shop.model("from_files", TOTAL.format("{{ ref('staged') }}"), refresh_mode="incremental")
    shop.model("from_lake", TOTAL.format("{{ source('raw', 'payments') }}"), refresh_mode="incremental")
    shop.model("plain", TOTAL.format("{{ source('raw', 'payments') }}"), "table")
    land("first", 1)
    shop.dbt("build")
    assert shop.rows("plain") == [(1,)]

    land("second", 2)
    shop.dbt("run", "--select", "plain")
    assert shop.rows("plain") == [(3,)]
    land("third", 2)
    assert "Got 1 result" in shop.dbt("test", succeeds=False).log

    assert command_line_refresh(shop) == {"main.from_files": "incremental", "main.from_lake": "incremental"}
    assert shop.rows("from_files") == shop.rows("from_lake") == [(5,)]
