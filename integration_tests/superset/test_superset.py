"""Superset, connected as to PostgreSQL by a read-only user, charts a dynamic table while its source is written."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import duckdb
import psycopg
import pytest

from dynamic_tables import DynamicTables
from dynamic_tables.server import Logins

SCREENSHOT = Path(__file__).parents[2] / ".cache" / "superset.png"
ORDERS = """
    create table orders as
    select timestamp '2025-03-01' + to_hours(n) as placed_at, ['north', 'south', 'west'][n % 3 + 1] as region,
        (20 + n % 7 + n // 24)::decimal(10, 2) as amount
    from range(14 * 24) hours(n)
"""
REVENUE = "select placed_at::date as day, region, sum(amount) as revenue from orders group by all"
CHART = {
    "viz_type": "echarts_timeseries_bar",
    "x_axis": "day",
    "time_grain_sqla": "P1D",
    "metrics": [
        {"expressionType": "SIMPLE", "aggregate": "SUM", "column": {"column_name": "revenue"}, "label": "revenue"}
    ],
    "groupby": ["region"],
    "adhoc_filters": [
        {
            "expressionType": "SIMPLE",
            "clause": "WHERE",
            "subject": "day",
            "operator": "TEMPORAL_RANGE",
            "comparator": "2025-03-03 : 2025-04-01",
        }
    ],
    "stack": "Stack",
    "show_legend": True,
}
CHARTED = "select sum(amount) from orders where placed_at >= '2025-03-03'"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The dynamic tables, and a function that gives a user's URI."""
    monkeypatch.setenv("DYNAMIC_TABLES_PASSWORD", "secret")
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        db.execute(ORDERS)
        tables = DynamicTables(db)
        tables.create("daily_revenue", REVENUE, target_lag="1 second", refresh_mode="incremental")
        with tables.runner(serve="127.0.0.1:0") as runner:
            Logins.beside(tmp_path / "shop.duckdb").add("superset", "secret", read_only=True)
            yield tables, lambda user: f"postgresql://{user}:secret@{runner.address}/shop"


@contextmanager
def writing(uri):
    def write():
        with psycopg.connect(uri, autocommit=True) as writer:
            while not stop.wait(0.1):
                writer.execute("insert into orders values ('2025-03-15 12:00', 'south', 4.25)")

    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        written = pool.submit(write)
        try:
            yield
        finally:
            stop.set()
        written.result()


def api(page, path, **body):
    response = page.request.fetch(f"/api/v1/{path}", method="POST" if body else "GET", data=body or None)
    assert response.ok, response.text()
    return response.json()


def charted_total(page, chart):
    """Opens the chart, and adds up what the page was given to draw."""
    with page.expect_response(lambda response: "/api/v1/chart/data" in response.url) as loaded:
        page.goto(f"/explore/?slice_id={chart}")
    assert loaded.value.ok, loaded.value.text()
    days = loaded.value.json()["result"][0]["data"]
    page.locator(".chart-container canvas").wait_for()
    return sum(day[region] or 0 for day in days for region in ("north", "south", "west"))


def test_a_chart_follows_a_dynamic_table(page, served):
    tables, uri = served
    connection = {"database_name": "shop", "sqlalchemy_uri": uri("superset")}
    api(page, "database/test_connection/", **connection)
    database = api(page, "database/", **connection)["id"]
    assert sorted(api(page, f"database/{database}/schemas/")["result"]) == ["information_schema", "main"]
    listed = api(page, f"database/{database}/tables/?q=(schema_name:main)")["result"]
    assert [table["value"] for table in listed] == ["daily_revenue", "orders"]
    described = api(page, f"database/{database}/table_metadata/?name=daily_revenue&schema=main")["columns"]
    assert [column["longType"] for column in described] == ["DATE", "TEXT", "NUMERIC(38, 2)"]

    dataset = api(page, "dataset/", database=database, schema="main", table_name="daily_revenue")["id"]
    source = {"datasource_id": dataset, "datasource_type": "table"}
    parameters = json.dumps({**CHART, "datasource": f"{dataset}__table"})
    chart = api(page, "chart/", slice_name="Daily revenue", viz_type=CHART["viz_type"], params=parameters, **source)[
        "id"
    ]

    def in_sql_lab(sql):
        (row,) = api(page, "sqllab/execute/", database_id=database, schema="main", sql=sql)["data"]
        return float(*row.values())

    totals = [charted_total(page, chart)]
    assert totals == [in_sql_lab(CHARTED)]
    with writing(uri("admin")):
        for _ in range(2):
            time.sleep(2)
            totals.append(charted_total(page, chart))
    assert totals[0] < totals[1] < totals[2]

    tables.refresh("daily_revenue")
    assert charted_total(page, chart) == in_sql_lab(CHARTED)
    assert {refresh.action for refresh in tables.history("daily_revenue")[:-1]} == {"incremental"}
    page.wait_for_timeout(2000)  # The bars grow into place.
    page.screenshot(path=SCREENSHOT)
