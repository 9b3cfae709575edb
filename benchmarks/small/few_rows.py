"""A change of three rows under a join and an aggregate, in a warm process.

It uses only the released API, so that it runs on an earlier commit too. For each line read, it prints one time.
"""

import sys
import tempfile
import time
from pathlib import Path

import duckdb

from dynamic_tables import DynamicTables

SOURCES = """
CREATE TABLE customers AS SELECT id, id % 25 AS nation FROM range(15000) t(id);
CREATE TABLE orders AS
SELECT id, (hash(id) % 15000)::BIGINT AS customer_id, DATE '2020-01-01' + (id % 2400)::INTEGER AS day,
    (id % 1000 / 10)::DECIMAL(12, 2) AS amount
FROM range(150000) t(id)
"""
QUERY = """
SELECT nation, day, count(*) AS orders, sum(amount) AS revenue
FROM orders JOIN customers ON customers.id = orders.customer_id GROUP BY ALL
"""


def build(connection: duckdb.DuckDBPyConnection) -> DynamicTables:
    connection.execute(SOURCES)
    tables = DynamicTables(connection)
    for source in ("customers", "orders"):
        tables.configure_source(source, change_capture="binlog")
    tables.create("revenue", QUERY, refresh_mode="incremental")
    return tables


def change(connection: duckdb.DuckDBPyConnection, number: int) -> None:
    connection.execute(
        f"BEGIN; INSERT INTO orders VALUES ({200_000 + number}, {number}, DATE '2021-01-01', 5); "
        f"UPDATE orders SET amount = amount + 1 WHERE id = {100_000 + number}; "
        f"DELETE FROM orders WHERE id = {number}; COMMIT"
    )


def main() -> None:
    config = {"storage_compatibility_version": "latest"}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(Path(folder, "shop.duckdb"), config=config) as shop:
        tables = build(shop)
        for number, _ in enumerate(sys.stdin):
            change(shop, number)
            started = time.perf_counter()
            (result,) = tables.refresh()
            seconds = time.perf_counter() - started
            if result.action != "incremental":
                raise AssertionError(f"the refresh was {result.action}: {result.reason}")
            print(seconds, flush=True)
        if shop.execute(f"(FROM revenue EXCEPT ALL {QUERY}) UNION ALL ({QUERY} EXCEPT ALL FROM revenue)").fetchall():
            raise AssertionError("revenue differs from its query")


if __name__ == "__main__":
    main()
