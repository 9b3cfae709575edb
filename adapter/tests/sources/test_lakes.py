import datetime
import decimal
import json
import logging
import os
import shutil
import sys
import traceback
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from sources.kinds import Delta, DeltaWithColumnMapping, Iceberg, Paimon, orders
from support import rows

TOTAL = "select count(*) as orders, sum(amount) as amount from orders"
SECRET = "dummy-secret-4f9c2a"
each_format = pytest.mark.parametrize("kind", [Delta, Iceberg, Paimon], ids=lambda kind: kind.format)


def lake(db, tables, folder, kind=Delta, options=None):
    source = kind(db, tables, folder)
    source.options = options or {}
    source.create(orders(1, 2))
    tables.create("total", TOTAL, refresh_mode="incremental")
    return source


def refreshed(db, tables):
    return tables.refresh("total")[0].action, *rows(db, "from total")[0]


@each_format
def test_expired_history_still_gives_the_change(db, tables, tmp_path, kind):
    source = lake(db, tables, tmp_path, kind)
    source.append(orders(3))
    assert refreshed(db, tables) == ("incremental", 3, 60)
    source.delete("id = 1")
    source.expire()
    assert refreshed(db, tables) == ("incremental", 2, 50)
    assert sorted(rows(db, "select id from orders")) == [(2,), (3,)]


@each_format
def test_an_append_reads_no_old_file(db, tables, tmp_path, kind):
    source = lake(db, tables, tmp_path, kind)
    old_files = list(Path(source.location).rglob("*.parquet"))
    source.append(orders(3))
    for path in old_files:
        path.write_text("unreadable")
    assert old_files and refreshed(db, tables) == ("incremental", 3, 60)
    with pytest.raises(DynamicTableError, match=f"main.total: the {kind.format} table main.orders could not be read"):
        tables.refresh(full=True)
    assert rows(db, "select count(*) from orders") == [(3,)]


@each_format
def test_a_table_that_is_dropped_and_made_again(db, tables, tmp_path, kind):
    lake(db, tables, tmp_path, kind)
    shutil.rmtree(tmp_path / "orders")
    with pytest.raises(DynamicTableError, match="could not be read from .*orders.*keeps its last good rows"):
        tables.refresh()
    again = kind(db, tables, tmp_path)
    again.create_empty()
    assert refreshed(db, tables) == ("incremental", 0, None)
    again.append(orders(7))
    assert refreshed(db, tables) == ("incremental", 1, 70)


@each_format
def test_a_new_model_sees_an_added_column(db, tables, tmp_path, kind):
    lake(db, tables, tmp_path, kind).add_column(orders(3).append_column("note", pa.array(["new"])))
    tables.create("notes", "select id, note from orders")
    assert sorted(rows(db, "from notes")) == [(1, None), (2, None), (3, "new")]
    assert refreshed(db, tables) == ("incremental", 3, 60)


def test_a_column_that_goes_between_two_refreshes(db, tables, tmp_path):
    source = lake(db, tables, tmp_path)
    tables.create("ids", "select id from orders")
    source.write(orders(3).drop_columns("id"), mode="overwrite", schema_mode="overwrite")
    tables.configure_source("orders", format="delta", location=source.location)
    source.append(orders(4).drop_columns("id"))
    assert refreshed(db, tables) == ("full", 2, 70)
    with pytest.raises(DynamicTableError, match='main.ids: .*"id" not found'):
        tables.refresh("ids")


def test_types_and_awkward_partition_values(db, tables, tmp_path):
    deltalake = pytest.importorskip("deltalake")
    row = {"_sign": "a b/c%=é", "rowid": decimal.Decimal("1.50"), "day": datetime.date(2024, 1, 2), "tags": [{"k": 1}]}
    row["at"] = datetime.datetime(2024, 1, 2, 3, 4, 5, 6)
    location = tmp_path / "a folder"
    both = pa.Table.from_pylist([row, row | {"_sign": None}])
    deltalake.write_deltalake(location, both, partition_by=["_sign", "rowid", "day", "at"])
    tables.configure_source("odd", format="delta", location=str(location))
    tables.create("copy", "from odd", refresh_mode="incremental")
    deltalake.DeltaTable(location).delete("_sign is null")
    assert tables.refresh()[0].action == "incremental"
    assert db.sql("from copy").to_arrow_table().to_pylist() == [row]


def test_a_delta_table_whose_files_cannot_be_read_alone(db, tables, tmp_path):
    lake(db, tables, tmp_path, DeltaWithColumnMapping).append(orders(3))
    assert refreshed(db, tables) == ("incremental", 3, 60)


def test_iceberg_through_its_catalog(db, tables, tmp_path, monkeypatch):
    catalogs = pytest.importorskip("pyiceberg.catalog")
    options = {"type": "sql", "uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": str(tmp_path)}
    monkeypatch.setenv("DYNAMIC_TABLES_ICEBERG_OPTIONS", json.dumps(options))
    with catalogs.load_catalog("local", **options) as catalog:
        catalog.create_namespace("shop")
        table = catalog.create_table("shop.orders", orders().schema)
        tables.configure_source("orders", format="iceberg", location="catalog://local/shop.orders")
        tables.create("total", TOTAL, refresh_mode="incremental")
        table.append(orders(1))
    assert refreshed(db, tables) == ("incremental", 1, 10)


def test_a_change_that_another_reader_fetched_is_not_lost(db, tables, tmp_path):
    source = lake(db, tables, tmp_path)
    source.append(orders(3))
    tables.configure_source("orders", format="delta", location=source.location)
    assert rows(db, "select count(*) from orders") == [(3,)]
    source.delete("id = 1")
    assert refreshed(db, tables) == ("incremental", 2, 50)


@pytest.mark.parametrize("damage", ["drop table orders", "delete from orders where id = 1"])
def test_a_damaged_copy_is_loaded_again(db, tables, tmp_path, damage):
    lake(db, tables, tmp_path)
    db.execute(damage)
    assert refreshed(db, tables) == ("full", 2, 30)


def test_a_users_table_is_never_replaced(db, tables, tmp_path):
    db.execute("create table orders as select 42 as mine")
    with pytest.raises(DynamicTableError, match="exists already"):
        lake(db, tables, tmp_path)
    assert rows(db, "from orders") == [(42,)]


def test_a_source_that_stops_being_a_lake_keeps_its_rows(db, tables, tmp_path):
    lake(db, tables, tmp_path)
    tables.configure_source("orders")
    assert refreshed(db, tables) == ("full", 2, 30)
    db.execute("delete from orders where id = 1")
    assert refreshed(db, tables) == ("incremental", 1, 20)


def test_a_missing_extra_says_what_to_install(tables, monkeypatch):
    monkeypatch.delitem(sys.modules, "dynamic_tables.engines.duckdb.capture.mirrors.delta", raising=False)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(DynamicTableError, match=r"orders.*pip install 'dbt-dynamic-tables\[delta\]'"):
        tables.configure_source("orders", format="delta", location="anywhere")


@pytest.mark.parametrize("location", [f"file://me:{SECRET}@/orders", f"file:///orders?sv=1&sig={SECRET}"])
def test_a_credential_in_the_location_is_refused(tables, location):
    with pytest.raises(DynamicTableError, match="Move that to DYNAMIC_TABLES_DELTA_OPTIONS") as refusal:
        tables.configure_source("orders", format="delta", location=location)
    assert SECRET not in str(refusal.value)


def test_an_error_that_quotes_a_secret_is_masked(db, tables, tmp_path, monkeypatch):
    lake(db, tables, tmp_path)

    def refuse(location, number, options):
        raise OSError(f"denied with {options}")

    monkeypatch.setattr("dynamic_tables.engines.duckdb.capture.mirrors.delta.DeltaTable", refuse)
    for options in (json.dumps({"aws_secret_access_key": SECRET}), f'{{"aws_secret_access_key": "{SECRET}'):
        monkeypatch.setenv("DYNAMIC_TABLES_DELTA_OPTIONS", options)
        with pytest.raises(DynamicTableError, match="DYNAMIC_TABLES_DELTA_OPTIONS") as failure:
            tables.refresh()
        assert SECRET not in "".join(traceback.format_exception(failure.value)) + repr(tables.history())


@pytest.fixture
def s3(monkeypatch):
    """The address of an S3 server on this machine, with a bucket named lake."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {"EC2_METADATA_DISABLED": "true", "CONFIG_FILE": os.devnull, "SHARED_CREDENTIALS_FILE": os.devnull}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": SECRET, "region_name": "us-east-1"}
    pytest.importorskip("boto3").client("s3", endpoint_url=endpoint, **keys).create_bucket(Bucket="lake")
    yield endpoint
    server.stop()


S3_OPTIONS = {
    "delta": ["aws_endpoint_url", "aws_access_key_id", "aws_secret_access_key", "aws_region"],
    "iceberg": ["s3.endpoint", "s3.access-key-id", "s3.secret-access-key", "s3.region"],
    "paimon": ["fs.s3.endpoint", "fs.s3.accessKeyId", "fs.s3.accessKeySecret", "fs.s3.region"],
}


@each_format
def test_a_table_on_s3_leaves_no_secret_behind(s3, tmp_path, monkeypatch, caplog, capfd, kind):
    options = dict(zip(S3_OPTIONS[kind.format], [s3, "dummy", SECRET, "us-east-1"], strict=True))
    options |= {Delta: {"allow_http": "true"}, Paimon: {"fs.s3.path.style.access": "true"}}.get(kind, {})
    monkeypatch.setenv(f"DYNAMIC_TABLES_{kind.format.upper()}_OPTIONS", json.dumps(options))
    caplog.set_level(logging.DEBUG)
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        tables = DynamicTables(db)
        source = lake(db, tables, f"s3://lake/{kind.format}", kind, options)
        source.append(orders(3))
        source.delete("id = 1")
        assert refreshed(db, tables) == ("incremental", 2, 50)
        with pytest.raises(DynamicTableError, match="could not be read from s3://lake/nothing") as failure:
            tables.configure_source("missing", format=kind.format, location="s3://lake/nothing")
        db.execute(f"export database '{tmp_path}/export'")
    stored = "".join(path.read_text() for path in (tmp_path / "export").iterdir())
    assert "s3://lake" in stored
    assert SECRET not in stored + caplog.text + "".join(capfd.readouterr()) + str(failure.value)
