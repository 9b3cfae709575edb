"""Draws docs/dashboard.png from a live runner. Run it with python -m benchmarks.runner.screenshot"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import duckdb
from playwright.sync_api import sync_playwright

from dynamic_tables import DynamicTables

ORDERS = "SELECT id, hash(id) % 5000 AS customer, hash(id, 1) % 300 AS product, hash(id, 2) % 90 AS amount"
SOURCES = f"""
CREATE TABLE orders AS {ORDERS} FROM range(400000) t(id);
CREATE TABLE customers AS SELECT id, id % 12 AS region FROM range(5000) t(id);
CREATE TABLE products AS SELECT id, id % 20 AS brand FROM range(300) t(id);
CREATE TABLE returns AS SELECT id * 50 AS order_id, '12' AS refund FROM range(8000) t(id);
"""
MODELS = {
    "ods_orders": ("downstream", "FROM orders WHERE amount > 0"),
    "ods_customers": ("downstream", "FROM customers"),
    "ods_products": ("downstream", "FROM products"),
    "ods_returns": ("30 seconds", "SELECT order_id, refund::INTEGER AS refund FROM returns"),
    "dwd_sales": ("downstream", "SELECT o.*, region FROM ods_orders o JOIN ods_customers c ON c.id = customer"),
    "dwd_order_lines": ("30 seconds", "SELECT o.*, brand FROM ods_orders o JOIN ods_products p ON p.id = product"),
    "dwd_refunds": ("1 minute", "FROM ods_returns WHERE refund > 0"),
    "dws_customer_sales": ("5 seconds", "SELECT customer, region, sum(amount) AS amount FROM dwd_sales GROUP BY ALL"),
    "dws_brand_sales": ("1 minute", "SELECT brand, sum(amount) AS amount FROM dwd_order_lines GROUP BY ALL"),
    "dws_product_sales": ("5 minutes", "SELECT product, count(*) AS orders FROM dwd_order_lines GROUP BY ALL"),
    "ads_region_revenue": ("5 seconds", "SELECT region, sum(amount) AS revenue FROM dws_customer_sales GROUP BY ALL"),
    "ads_top_customers": ("15 seconds", "FROM dws_customer_sales ORDER BY amount DESC, customer LIMIT 100"),
    "ads_brand_ranking": ("upstream", "SELECT *, rank() OVER (ORDER BY amount DESC) AS place FROM dws_brand_sales"),
    "ads_best_sellers": ("10 minutes", "FROM dws_product_sales ORDER BY orders DESC, product LIMIT 10"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[2] / "docs" / "dashboard.png")
    parser.add_argument("--seconds", type=int, default=75)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, duckdb.connect(Path(directory, "shop.duckdb")) as connection:
        connection.execute(SOURCES)
        tables = DynamicTables(connection)
        for name, (lag, sql) in MODELS.items():
            tables.create(name, sql, target_lag=lag)
        tables.suspend("ads_best_sellers")
        with tables.runner(listen=0) as runner:
            for second in range(options.seconds):
                first, count = 400000 + 1000 * second, 20 + second % 7 * 9
                connection.execute(f"INSERT INTO orders {ORDERS} FROM range({first}, {first + count}) t(id)")
                if second == max(options.seconds - 28, 0):
                    connection.execute("INSERT INTO returns VALUES (7, 'n/a')")
                time.sleep(1)
            photograph(str(runner.url), options.output)


def photograph(url: str, output: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 890}, device_scale_factor=1.5)
        page.goto(url)
        page.get_by_role("button", name="dws_customer_sales").click()
        page.wait_for_selector("#tab table")
        page.screenshot(path=output, animations="disabled")


if __name__ == "__main__":
    main()
