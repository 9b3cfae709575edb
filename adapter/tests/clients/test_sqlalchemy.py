from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql


@pytest.fixture(params=["psycopg2", "psycopg"])
def connect(request):
    engines = []

    def connect(served, user="admin"):
        engines.append(sa.create_engine(f"postgresql+{request.param}://", connect_args=served.options(user)))
        return engines[-1]

    yield connect
    for engine in engines:
        engine.dispose()


def test_objects_are_listed(shop, connect):
    inspector = sa.inspect(connect(shop, "reader"))
    assert inspector.default_schema_name == "main"
    assert inspector.get_schema_names() == ["information_schema", "main", "sales"]
    assert sorted(inspector.get_table_names()) == ["customers", "orders"]
    assert inspector.get_table_names("sales") == ["Order Lines"]
    assert inspector.get_view_names() == ["paid_orders"]
    assert inspector.get_view_definition("paid_orders") == "SELECT id, amount FROM orders WHERE paid;"
    assert inspector.get_sequence_names() == ["order_ids"]
    assert inspector.has_table("orders") and not inspector.has_table("Order Lines")
    assert inspector.get_pk_constraint("Order Lines", "sales")["constrained_columns"] == ["line", "Order"]


def test_a_table_is_reflected_with_the_one_it_refers_to(shop, connect):
    engine = connect(shop, "reader")
    orders = sa.Table("orders", sa.MetaData(), autoload_with=engine)
    customers = orders.metadata.tables["customers"]
    assert [(c.name, c.type.compile(engine.dialect), c.nullable, c.comment) for c in orders.columns] == [
        ("id", "BIGINT", False, None),
        ("customer_id", "INTEGER", False, None),
        ("amount", "NUMERIC(12, 2)", True, "In euros"),
        ("paid", "BOOLEAN", True, None),
        ("placed_at", "TIMESTAMP WITH TIME ZONE", True, None),
    ]
    assert orders.comment == "One row for each order"
    assert orders.primary_key.columns.keys() == ["id"]
    assert [(i.name, i.columns.keys()) for i in orders.indexes] == [("orders_by_time", ["placed_at", "customer_id"])]
    assert [str(c.sqltext) for c in orders.constraints if isinstance(c, sa.CheckConstraint)] == ["amount >= 0"]
    assert [c.columns.keys() for c in customers.constraints if isinstance(c, sa.UniqueConstraint)] == [["email"]]

    query = sa.select(customers.c.tags, orders.c.amount).join_from(orders, customers).where(orders.c.id == 1)
    with engine.connect() as connection:
        assert connection.execute(query).all() == [(["early", "a,b"], Decimal("10.50"))]


def test_an_index_on_an_expression_is_reflected(own_shop, connect):
    own_shop.db.execute('create unique index heavy on sales."Order Lines" ("Order", (weight * 2))')
    (index,) = sa.inspect(connect(own_shop)).get_indexes("Order Lines", "sales")
    assert (index["unique"], index["column_names"]) == (True, ["Order", None])
    assert index["expressions"][1].strip("()") == "weight * 2"


def test_a_table_is_created_and_upserted(own_shop, connect):
    engine = connect(own_shop)
    key = sa.Column("id", sa.Integer, primary_key=True, autoincrement=False)
    events = sa.Table(
        "events", sa.MetaData(), key, sa.Column("body", postgresql.JSONB), sa.Column("raw", sa.LargeBinary)
    )
    events.create(engine, checkfirst=True)
    insert = postgresql.insert(events)
    upsert = insert.on_conflict_do_update(index_elements=["id"], set_={"body": insert.excluded.body})
    with engine.begin() as connection:
        connection.execute(upsert, {"id": 1, "body": {"a": 1}, "raw": b"\x00AB"})
        connection.execute(upsert, {"id": 1, "body": {"a": [2]}, "raw": b""})
        assert connection.execute(sa.select(events)).all() == [(1, {"a": [2]}, b"\x00AB")]


def test_pandas_reads(shop, connect):
    engine = connect(shop, "reader")
    orders = pd.read_sql("orders", engine).sort_values("id")
    assert orders["amount"].tolist() == [10.5, 4.25, 100]
    assert orders["placed_at"][0] == datetime(2025, 1, 1, 10, tzinfo=UTC)
    query = sa.text("select email, joined from customers where id = :id")
    assert pd.read_sql(query, engine, params={"id": 1}).values.tolist() == [["ada@example.com", date(2024, 2, 29)]]


def test_pandas_writes(own_shop, connect):
    engine = connect(own_shop)
    frame = pd.DataFrame(
        {
            "n": [1, 2**40],
            "x": [0.1 + 0.2, None],
            "name": ["it's pg_catalog.pg_class", "\\x4142"],
            "flag": [True, False],
            "seen": pd.to_datetime(["2025-01-01 10:00:00.123456", None], utc=True),
        }
    )
    frame.to_sql("frame", engine, schema="sales")
    frame.to_sql("frame", engine, schema="sales", if_exists="replace", index=False)
    frame.to_sql("frame", engine, schema="sales", if_exists="append", index=False, method="multi")
    expected = pd.concat([frame, frame], ignore_index=True)
    pd.testing.assert_frame_equal(pd.read_sql_table("frame", engine, "sales"), expected, check_exact=True)
