from datetime import UTC, datetime
from decimal import Decimal

import dlt
import duckdb
import pytest

from server.harness import wait_until

REVENUE = "select region, sum(amount) as revenue, count(*) as orders from raw.orders group by region"
NOTE = "it's a \\ in\n'pg_class'::regclass, é"
PLACED = datetime(2025, 1, 1, 10, 0, 0, 123456, UTC)


@pytest.fixture
def db(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        yield connection


@pytest.fixture
def pipeline(tables, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNTIME__DLTHUB_TELEMETRY", "false")
    monkeypatch.setenv("DLT_DATA_DIR", str(tmp_path / "dlt"))
    monkeypatch.setenv("DYNAMIC_TABLES_PASSWORD", "loader")
    with tables.runner(serve="127.0.0.1:0") as runner:
        destination = dlt.destinations.postgres(f"postgresql://admin:loader@{runner.address}/shop")
        yield dlt.pipeline("orders", str(tmp_path / "pipelines"), destination=destination, dataset_name="raw")


def order(key, region, amount, items=(), **more):
    lines = [{"sku": sku} for sku in items]
    return {"id": key, "region": region, "amount": Decimal(amount), "placed_at": PLACED, "lines": lines, **more}


@pytest.mark.parametrize(
    ("strategy", "file_format"),
    [("delete-insert", "insert_values"), ("upsert", "insert_values"), ("delete-insert", "csv")],
)
def test_merged_loads_feed_a_dynamic_table(pipeline, db, tables, strategy, file_format):
    def load(*orders):
        merge = {"disposition": "merge", "strategy": strategy}
        pipeline.run(
            orders, table_name="orders", primary_key="id", write_disposition=merge, loader_file_format=file_format
        )

    def rows(query):
        return db.execute(query).fetchall()

    load(order(1, "north", "10.50", "ab", note=NOTE), order(2, "north", "4.25", "c"), order(3, "south", "1"))
    tables.create("revenue", REVENUE, target_lag="1 second", refresh_mode="incremental")
    assert rows("from revenue order by 1") == [("north", Decimal("14.75"), 2), ("south", 1, 1)]

    load(order(2, "south", "5", "d"), order(4, "west", "7"))
    expected = [("north", Decimal("10.50"), 1), ("south", 6, 2), ("west", 7, 1)]
    wait_until(lambda: rows("from revenue order by 1") == expected)
    assert [refresh.action for refresh in tables.history("revenue")] == ["incremental", "full"]
    assert rows("select sku from raw.orders__lines order by 1") == [("a",), ("b",), ("d",)]
    assert rows("select note, placed_at from raw.orders where id = 1") == [(NOTE, PLACED)]


def test_bytes_json_and_a_new_column_arrive(pipeline, db):
    columns = {"body": {"data_type": "json"}}
    pipeline.run([{"id": 1, "body": {"a": ['"', 1]}}], table_name="events", columns=columns)
    pipeline.run([{"id": 2, "raw": b"\x00AB\xff", "text": "\\x4142"}], table_name="events")
    assert db.execute("select body, raw, text from raw.events order by id").fetchall() == [
        ('{"a":["\\"",1]}', None, None),
        (None, b"\x00AB\xff", "\\x4142"),
    ]
