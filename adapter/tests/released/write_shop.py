"""Wrote `shop.tar.xz`. It runs only on the code of commit b4bdad6, whose internals it inspects:

    mkdir ../old && git archive b4bdad6 | tar -x -C ../old
    PYTHONPATH=$PWD/../old:$PWD/../old/adapter:$PWD/adapter/tests .venv/bin/python -P -m released.write_shop

Never write the archive again to make a test pass: users' databases cannot be written again.
"""

# ruff: noqa: I001 (these modules are the release's, and ruff sorts by where they are now)
import json
import lzma
import os
import shutil
import tarfile
import tempfile
import time
from contextlib import chdir, suppress
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
from dbt.cli.main import dbtRunner
from deltalake import write_deltalake
from dynamic_tables.capture.methods import METHODS

import dynamic_tables
from dynamic_tables import DynamicTables, RefreshFailed
from dynamic_tables.config import Config, SourceConfig
from dynamic_tables.definition import Origin
from dynamic_tables.plan import operators
from dynamic_tables.syntax import expressions
from released import shop

RELEASE = Path(dynamic_tables.__file__).parents[2]

SCHEMA = """
create table orders (id integer, customer integer, region varchar, amount integer, day date, tags varchar[]);
insert into orders values
    (1, 1, 'north', 10, '2001-01-01', ['a', 'b']), (2, 2, 'north', 25, '2001-02-01', ['a']),
    (3, 2, 'south', 30, '2001-03-01', null), (4, 3, null, 45, '9001-01-01', []),
    (5, null, 'south', 60, '9001-01-02', ['c']), (6, 99, 'west', 5, '9001-01-02', ['c', null]);
create table customers (id integer, name varchar, nickname varchar collate nocase);
insert into customers select n, 'name ' || n, if(n = 1, 'Ada', 'other') from range(1, 13) r(n);
create table sales (day date, region varchar, amount integer);
insert into sales values
    ('2001-01-01', 'north', 1), ('2001-01-01', 'north', 2), ('2001-02-01', 'south', 4), ('9001-01-01', 'north', 8);
create table payments as from (values ('card', 10), ('cash', 20)) t(kind, amount);
create table refunds as select 1 as amount;
create table pings as select 1 as id;
create table clicks as select 'home' as page;
create table codes as select '1' as code;
-- Past a million rows, a stream has no before-image until it meets an update.
create table readings as select 1 as value from range(1000001);
create macro gross(net) as net * 2;
create macro gross_total(net) as sum(gross(net));
create type size as enum ('small', 'large');
create view sized_orders as select region, amount, if(amount > 30, 'large', 'small') as size from orders;
"""

STORAGE_KEYS = {
    *("registration", "late_rows", "thaw", "types", "layout", "churn", "unchecked", "idle_since"),
    *("wanted_cold_location", "cold_location", "cold_files"),
}
COST_KEYS = {"merges", "avoiding", "was_bulk", "worked_at", "hurried", "rebuild"}
MEMO_KEYS = {
    *("has_image", "is_quiet", "last_row_id", "mark", "edges", "generation", "checksum", "on_probation", "expired"),
    *("next_id", "listing", "count", "sample", "stand_ins", "reading", "described"),
}


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content, indent=1))


def write_project(name, adapter):
    output = {"type": adapter, "path": "shop.duckdb", "threads": 1, "settings": {"TimeZone": "UTC"}}
    write(f"{name}/profiles.yml", {name: {"target": "dev", "outputs": {"dev": output}}})
    write(f"{name}/dbt_project.yml", {"name": name, "profile": name})
    write(
        f"{name}/models/sources.yml", {"sources": [{"name": "raw", "schema": "main", "tables": [{"name": "orders"}]}]}
    )


def write_model(project, name, sql):
    config = "{{ config(materialized='dynamic_table', target_lag='5 minutes', tags=['finance']) }}\n"
    write(f"{project}/models/{name}.sql", config + sql.replace("from orders", "from {{ source('raw', 'orders') }}"))


def deploy_with_dbt():
    write_project("with_adapter", "dynamic")
    write_model("with_adapter", "contracted", shop.DBT_MODELS["contracted"])
    columns = [
        {"name": "id", "data_type": "integer", "constraints": [{"type": "not_null"}]},
        {"name": "amount", "data_type": "integer", "constraints": [{"type": "check", "expression": "amount > 0"}]},
    ]
    contract = {"name": "contracted", "config": {"contract": {"enforced": True}}, "columns": columns}
    write("with_adapter/models/contract.yml", {"models": [contract]})
    with patch("dbt.adapters.dynamic.node.Origin", lambda *given: Origin(*given[:-1], "with_adapter")):
        assert dbtRunner().invoke([*shop.dbt_arguments("with_adapter"), "--quiet"]).success

    write_project("with_package", "duckdb")
    write("with_package/packages.yml", {"packages": [{"local": "dbt_packages/dynamic_tables"}]})
    write_model("with_package", "registered", shop.DBT_MODELS["registered"])
    write_model("with_package", "redefined", shop.DBT_MODELS["redefined"].replace(" + 1", ""))
    shop.run_dbt("with_package", RELEASE / "macros")


def create():
    write("visits/0.csv", "city,n\nOslo,1\n")
    write("notes/0.txt", "note 0")
    write_deltalake("stock", pa.table({"item": ["nail", "screw"], "n": [5, 7]}))
    with shop.connect() as db:
        db.execute(SCHEMA)
        tables = DynamicTables(db)
        for name, keys in shop.SOURCES.items():
            tables.configure_source(name, **keys)
        for name, (sql, config) in shop.MODELS.items():
            tables.create(name, sql, **config)
    with shop.connect() as db:
        db.execute(shop.PINNED_SETTINGS)
        DynamicTables(db).create("pinned", shop.PINNED)
    deploy_with_dbt()


def live():
    filled = [name for name in [*shop.MODELS, "pinned", *shop.DBT_MODELS] if name != "unfilled"]
    with shop.connect() as db:
        tables = DynamicTables(db)
        shop.change_sources(db, 1)
        # It takes dozens of busy tables to bring this about.
        with patch("dynamic_tables.refresh.round.reasons_to_hurry", lambda *_: {tables.qualify("hurried"): "haste"}):
            tables.refresh(*filled)
        db.execute("delete from sales where day < '2002-01-01'")
        for n in (2, 3):
            shop.change_sources(db, n)
            time.sleep(1.1)  # For state_ttl.
            tables.refresh(*filled)

    write_model("with_package", "redefined", shop.DBT_MODELS["redefined"])
    shop.run_dbt("with_package", RELEASE / "macros")

    with shop.connect() as db:
        tables = DynamicTables(db)
        db.execute("insert into codes values ('not a number'); insert into pings values (2)")
        time.sleep(1.1)  # For binlog_ttl.
        with suppress(RefreshFailed):
            tables.refresh("waiting")
        db.execute("delete from codes where code = 'not a number'")
        # Their other consumers miss these changes, which stay in the logs.
        shop.change_sources(db, 4)
        tables.refresh("revenue")
        tables.suspend("suspended")
        shop.change_sources(db, 5)


def report():
    with shop.connect() as db:
        tables = DynamicTables(db)
        names = [status.table for status in tables.status()]
        explained = {name: asdict(tables.explain(name)) for name in names}
        reported = {
            "status": [asdict(status) for status in tables.status()],
            "history": [asdict(result) for result in tables.history()],
            "explain": {n: {k: e[k] for k in ("mode", "sources", "cluster_by", "sql")} for n, e in explained.items()},
            "rows": {name: shop.text_rows(db, name) for name in names},
        }
        write("reported.json", reported)
        check_coverage(db)


def stored_classes(value):
    if isinstance(value, dict):
        if "is" in value:
            yield value["is"]
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from stored_classes(item)


def check_coverage(db):
    def stored(column, table):
        found = db.execute(f"select {column} from _dynamic_tables.{table} where {column} is not null").fetchall()
        return [json.loads(text) for (text,) in found]

    def keys(records, field):
        return {key for record in records for key in record[field]}

    def expect(wanted, found):
        assert set(wanted) == set(found), set(wanted) ^ set(found)

    classes = [c for module in (operators, expressions) for c in vars(module).values() if is_dataclass(c)]
    concrete = {c.__name__ for c in classes if isinstance(c, type) and not c.__subclasses__()}
    # Columns and table names are stored in a form of their own, and an Equality is never stored.
    concrete = {*concrete, "Plan", "Dependency"} - {"Column", "TableName", "Equality"}
    expect(concrete, stored_classes(stored("plan", "definitions")))

    definitions, progress = stored("definition", "definitions"), stored("progress", "progress")
    sources = stored("tracking", "sources")
    expect({field.name for field in fields(Config)} - {"notes"}, keys(definitions, "config"))
    expect({field.name for field in fields(SourceConfig)}, keys(sources, "config"))
    expect(METHODS, {source["method"] for source in sources} - {None})
    expect({True, False}, {"has_image" in s["memo"] for s in sources if s["method"] == "stream"})
    expect(STORAGE_KEYS, keys(progress, "storage"))
    expect(COST_KEYS, keys(progress, "costs"))
    expect(MEMO_KEYS, keys(sources, "memo"))
    assert any(d["origin"] and d["columns_ddl"] for d in definitions)
    assert any(d["settings"].get("variables") for d in definitions)
    assert any(record["storage"].get("types") for record in progress)
    expect({"orders", "revenue"}, {s["label"].removeprefix("main.") for s in sources if s["logged_rows"]} - {"codes"})


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if member.name.endswith(".user.yml") else member


def pack(directory):
    for leftover in [*Path().glob("with_*/target"), *Path().glob("with_*/logs"), *Path().glob("with_*/dbt_packages")]:
        shutil.rmtree(leftover)

    with tarfile.open(shop.ARCHIVE, "w:xz") as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path, filter=anonymous)
    content = lzma.decompress(shop.ARCHIVE.read_bytes())
    for path in (directory, RELEASE, shop.ARCHIVE.parents[3]):
        assert os.fsencode(path) not in content, path


def main():
    absolute = os.path.abspath
    # A deploy makes cold_location absolute. Left relative, it follows the archive to wherever that is unpacked.
    keep_relative = patch("os.path.abspath", lambda path: path if path == "cold" else absolute(path))
    with tempfile.TemporaryDirectory() as directory, chdir(directory), keep_relative:
        create()
        live()
        report()
        pack(directory)


if __name__ == "__main__":
    main()
