"""Wrote `warehouse.tar.xz` and `trino_journal.json`. Like `write_shop`, it runs only on the code of commit b4bdad6.

TRINO_HOME names the installation of Trino.
"""

# ruff: noqa: I001 (these modules are the release's, and ruff sorts by where they are now)
import json
import lzma
import os
import re
import tarfile
import tempfile
from contextlib import chdir, suppress
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

from benchmarks.trino.cluster import cluster, profile
from dynamic_tables import DynamicTables, RefreshFailed
from dynamic_tables.engines.trino import TrinoEngine, Tuning
from dynamic_tables.engines.trino.journal import Journal
from released import shop, warehouse
from released.warehouse import change_orders, fetch
from released.write_shop import RELEASE, anonymous, write, write_model

STORAGE_KEYS = {"snapshot", "states", "layout", "writes", "handovers", "handed_over", "registration", "types"}
TEN_YEARS_MS = 10 * 365 * 24 * 3600 * 1000


class Killed(BaseException):
    pass


def register_with_dbt(port):
    output = profile(port, "shop") | {"database": "released"}
    write("project/profiles.yml", {"shop": {"target": "dev", "outputs": {"dev": output}}})
    write("project/dbt_project.yml", {"name": "shop", "profile": "shop"})
    write("project/packages.yml", {"packages": [{"local": "dbt_packages/dynamic_tables"}]})
    write("project/models/raw.yml", {"sources": [{"name": "raw", "schema": "shop", "tables": [{"name": "orders"}]}]})
    write_model("project", "registered", warehouse.REGISTERED)
    shop.run_dbt("project", RELEASE / "macros")


def live(port, db, tables):
    fetch(db, "create schema shop")
    orders = "(1, 'north', 10), (2, 'north', 25), (3, 'south', 30), (4, null, 45), (5, 'south', 60), (6, 'west', 5)"
    fetch(db, f"create table orders (id, region, amount) as values {orders}")
    fetch(db, "create table codes as select '1' as code")
    for name, (sql, config) in warehouse.MODELS.items():
        tables.create(name, sql, **config)
    tables.create("dropped", "select id from orders")
    tables.drop("dropped")
    register_with_dbt(port)
    tables.refresh("registered")
    tables.suspend("total")

    fetch(db, "insert into codes values ('not a number'), ('2')")
    with suppress(RefreshFailed):
        tables.refresh("failing")
    fetch(db, "delete from codes where code = 'not a number'")

    change_orders(db, 1)
    tables.refresh("revenue")  # `total` misses this change.
    # Its MERGE commits, and only the intent says so.
    with patch.object(Journal, "save", side_effect=Killed), suppress(Killed):
        tables.refresh("interrupted")
    change_orders(db, 2)


def report(db, tables):
    def dump(table, *columns):
        found = fetch(db, f"select {', '.join(columns)} from {table} order by sequence, 1, 2")
        return [dict(zip(columns, row, strict=True)) for row in found]

    journal = dump("_dynamic_tables.journal", "kind", "id", "sequence", "body")
    registry = dump("_dynamic_tables_package.models", "schema_name", "table_name", "sequence", "body")
    assert {row["kind"] for row in journal} == {"format", "entry", "progress", "intent", "refresh"}
    assert journal[-1]["kind"] == "intent"
    progress = [json.loads(row["body"]) for row in journal if row["kind"] == "progress"]
    assert {key for each in progress if each for key in each["progress"]["storage"]} == STORAGE_KEYS
    warehouse.JOURNAL.write_text(json.dumps({"journal": journal, "registry": registry}, indent=1) + "\n")
    status = tables.status()
    return {
        "status": [asdict(each) for each in status],
        "history": [asdict(result) for result in tables.history()],
        "sql": {each.table: tables.explain(each.table).sql for each in status},
    }


def pack(directory):
    for checksum in list(Path("warehouse").rglob("*.crc")):
        checksum.unlink()
    # Iceberg refuses a commit that is dated before the last one, as on a machine whose clock is behind this one's.
    for file in Path("warehouse").rglob("*.metadata.json"):
        times = r'("(?:timestamp|last-updated)-ms" ?: ?)(\d+)'
        file.write_text(re.sub(times, lambda found: f"{found[1]}{int(found[2]) - TEN_YEARS_MS}", file.read_text()))
    with tarfile.open(warehouse.ARCHIVE, "w:xz") as archive:
        for path in ("warehouse", "reported.json"):
            archive.add(path, filter=anonymous)
    assert os.fsencode(directory) not in lzma.decompress(warehouse.ARCHIVE.read_bytes())


def main():
    with tempfile.TemporaryDirectory() as directory:
        warehouse.add_catalog(Path(directory))
        with chdir(Path(directory, warehouse.NODE)):
            with cluster(Path(directory)) as port, warehouse.connect(port) as db:
                tables = DynamicTables(TrinoEngine(db, Tuning(large_rows=warehouse.LARGE_ROWS)))
                live(port, db, tables)
                write("reported.json", report(db, tables))
            pack(directory)


if __name__ == "__main__":
    main()
