from contextlib import ExitStack, closing
from datetime import date, datetime
from decimal import Decimal

import pytest

from clients.harness import require, require_module

DRIVER = "PostgreSQL Unicode"


@pytest.fixture
def connect():
    pyodbc = require_module("pyodbc", "unixODBC")
    require(DRIVER in pyodbc.drivers(), "PostgreSQL's ODBC driver (odbc-postgresql)")

    def connect(served, user):
        options = served.options(user)
        names = {"server": options["host"], "database": options["dbname"], "uid": user, "pwd": options["password"]}
        return stack.enter_context(closing(pyodbc.connect(driver=DRIVER, port=options["port"], **names))).cursor()

    with ExitStack() as stack:
        yield connect


def test_metadata(shop, connect):
    cursor = connect(shop, "reader")
    assert [(row.table_schem, row.table_name, row.table_type) for row in cursor.tables()] == [
        ("main", "customers", "TABLE"),
        ("main", "orders", "TABLE"),
        ("main", "paid_orders", "VIEW"),
        ("sales", "Order Lines", "TABLE"),
    ]
    assert [(row.column_name, row.type_name, row.column_size, row.nullable) for row in cursor.columns("orders")] == [
        ("id", "int8", 19, 0),
        ("customer_id", "int4", 10, 0),
        ("amount", "numeric", 12, 1),
        ("paid", "bool", 5, 1),
        ("placed_at", "timestamptz", 26, 1),
    ]
    assert [row.column_name for row in cursor.primaryKeys("Order Lines", schema="sales")] == ["line", "Order"]
    (key,) = cursor.foreignKeys(foreignTable="orders")
    assert (key.fkcolumn_name, key.pktable_name, key.pkcolumn_name) == ("customer_id", "customers", "id")
    assert [(row.index_name, row.column_name) for row in cursor.statistics("orders")] == [
        ("orders_id_pkey", "id"),
        ("orders_by_time", "placed_at"),
        ("orders_by_time", "customer_id"),
    ]


def test_queries(shop, connect):
    cursor = connect(shop, "reader")
    row = cursor.execute("select amount, placed_at from orders where id = ?", 2).fetchone()
    assert tuple(row) == (Decimal("4.25"), datetime(2025, 1, 2, 11, 30))
    assert cursor.execute("select id from customers where email = ?", "zoë@example.com").fetchval() == 2
    assert cursor.execute("select email from customers where joined = {d '2024-02-29'}").fetchval() == "ada@example.com"


def test_writes_commit_and_roll_back(own_shop, connect):
    cursor = connect(own_shop, "admin")
    rows = [(3, "o'neil@example.com", date(2025, 1, 1)), (4, "日本@example.com", None)]
    cursor.executemany("insert into customers (id, email, joined) values (?, ?, ?)", rows)
    cursor.execute('insert into sales."Order Lines" ("Order", line, photo) values (1, 1, ?)', b"\x00AB\xff")
    cursor.commit()
    assert cursor.execute("delete from customers where id > ?", 2).rowcount == 2
    cursor.rollback()
    assert own_shop.rows("select id, email, joined from customers where id > 2 order by id") == rows
    assert own_shop.rows('select photo from sales."Order Lines"') == [(b"\x00AB\xff",)]
