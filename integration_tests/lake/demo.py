"""Join a Delta table, an Iceberg table and a folder of CSV files with dbt, then change each and refresh."""

import argparse
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import duckdb
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog import load_catalog

from dynamic_tables import DynamicTableError, DynamicTables
from dynamic_tables.project import find_target, run_dbt

PROJECT = Path(__file__).resolve().parent
ORDERS = "select range as order_id, range % 100 as product_id, 1 + range % 3 as quantity from range({}, {})"
PRODUCTS = """
select range as product_id, ['books', 'games', 'tools'][range % 3 + 1] as category, {} + range as price from range({})
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument(
        "--directory", type=Path, default=PROJECT.parents[1] / ".cache", help="where to make lake-demo/"
    )
    lake = parser.parse_args().directory.resolve() / "lake-demo"
    shutil.rmtree(lake, ignore_errors=True)
    (lake / "returns").mkdir(parents=True)
    os.environ.update(LAKE_DIRECTORY=str(lake), DBT_TARGET_PATH=f"{lake}/target", DBT_LOG_PATH=f"{lake}/logs")

    print("Writing 100,000 orders to Delta, 100 products to Iceberg, and returns to CSV.")
    write_deltalake(lake / "orders", arrow(ORDERS.format(0, 100_000)))
    products = iceberg_table(lake / "products", arrow(PRODUCTS.format(5, 100)))
    (lake / "returns" / "monday.csv").write_text("order_id,reason\n7,damaged\n8,late\n")

    print("Building the project with `dbt build`.")
    target = find_target(PROJECT, PROJECT, "dev", "lake", {})
    run_dbt(target, ["build"])

    changes = {
        "Delta: 500 new orders": lambda: write_deltalake(
            lake / "orders", arrow(ORDERS.format(100_000, 100_500)), mode="append"
        ),
        "Delta: 10 orders are deleted": lambda: DeltaTable(lake / "orders").delete("order_id >= 100490"),
        "Iceberg: one price changes": lambda: products.overwrite(arrow(PRODUCTS.format(4, 1)), "product_id = 0"),
        "CSV: a new file of returns": lambda: (lake / "returns" / "tuesday.csv").write_text(
            "order_id,reason\n9,late\n"
        ),
    }
    with target.connect() as connection:
        tables = DynamicTables(connection)
        for title, change in changes.items():
            change()
            print(f"\n{title}")
            for result in tables.refresh():
                print(f"  {result.table:<24}{result.action} +{result.rows_inserted:,} -{result.rows_deleted:,}")
        print(f"\n{connection.sql('from category_revenue order by category')}")
        wrong = [status.table for status in tables.status() if not tables.verify(status.table)]
    print(f"These tables differ from their query: {wrong}" if wrong else "Both tables equal their query.")
    print(f"The lake and the database are in {os.path.relpath(lake)}.")
    return 1 if wrong else 0


def arrow(query: str) -> Any:
    return duckdb.sql(query).to_arrow_table()


def iceberg_table(location: Path, rows: Any) -> Any:
    catalog = load_catalog("demo", type="in-memory", warehouse=str(location))
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.products", rows.schema, location=str(location))
    table.append(rows)
    return table


if __name__ == "__main__":
    try:
        sys.exit(main())
    except DynamicTableError as error:
        sys.exit(f"\n{error}")
