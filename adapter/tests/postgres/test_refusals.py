"""The source is never harmed, and each error says what to do."""

import os
import re
import socket

import pytest

from dynamic_tables import DynamicTableError
from dynamic_tables.config import parse_source_config
from dynamic_tables.engines.trino.feed import SnapshotFeed
from dynamic_tables.names import TableName
from dynamic_tables.plan.operators import Source
from integration_tests.postgres_server import PostgresServer
from postgres.harness import ORDERS, REFUNDS

KEYED = "create table t (id integer primary key, n integer)"
PARTS = " partition by list (id); create table part partition of t default"


@pytest.mark.parametrize(
    ("ddl", "message"),
    [
        ("create table t (id integer, n integer)", "ALTER TABLE public.t REPLICA IDENTITY FULL"),
        (f"{KEYED}; alter table t replica identity nothing", "has no replica identity"),
        ("create table t (id integer primary key deferrable, n integer)", "not deferrable"),
        (
            "create table t (id integer not null, n integer); create unique index i on t (id);"
            "alter table t replica identity using index i; drop index i",
            "has no replica identity",
        ),
        (f"create table t (id integer, n integer){PARTS}; alter table part replica identity full", "is partitioned"),
        (f"{KEYED}{PARTS}; alter table part replica identity nothing", "public.part has no replica identity"),
        (KEYED.replace("create", "create unlogged"), "ALTER TABLE public.t SET LOGGED"),
        ("create table base (id integer, n integer); create view t as select * from base", "is not a table"),
        (f"{KEYED}; create table child () inherits (t)", "other tables inherit"),
        ("create table t (id integer, n integer, k int generated always as (id) stored primary key)", "generated"),
        (f'{KEYED}; alter table t add "N" integer', "differ only in case"),
    ],
)
def test_a_table_that_cannot_be_followed_is_not_published(shop, ddl, message):
    shop.pg.sql(f"{ddl}; insert into t values (1, 1)")
    with pytest.raises(DynamicTableError, match=message):
        shop.declare("t")
    shop.pg.sql("update t set n = 2")
    assert shop.pg.slots() == shop.pg.sql("select 1 from pg_publication") == []


@pytest.mark.parametrize(
    ("harm", "message", "cure"),
    [
        (
            "alter table refunds drop constraint refunds_pkey",
            "no replica identity",
            "alter table refunds add primary key (id)",
        ),
        ("alter table refunds rename to old", "there is no table public.refunds", REFUNDS),
    ],
)
def test_a_table_that_goes_bad_is_unpublished_and_the_others_go_on(shop, harm, message, cure):
    shop.follow("orders", "refunds", ddl=ORDERS + REFUNDS)
    shop.pg.sql(f"{harm}; delete from orders where id = 1")
    for _ in range(2):
        with pytest.raises(DynamicTableError, match=f"refunds_copy: .*{message}"):
            shop.refresh()
    assert shop.pg.published() == ["orders"]
    shop.assert_current("orders")
    shop.step(f"{cure}; update refunds set amount = 5; delete from orders where id = 2")
    assert shop.pg.published() == ["orders", "refunds"]


def test_each_missing_privilege_comes_with_its_fix(shop, monkeypatch, tmp_path, caplog):
    pg, password = shop.pg, "correct-horse"
    pg.sql(f"create role app; create role reader login password '{password}'; {ORDERS}")
    pg.sql("alter table orders owner to app, enable row level security, force row level security")
    pg.sql("revoke select on orders from app")
    location = pg.location.replace("postgres@", "reader@")
    monkeypatch.setenv("PGPASSFILE", os.devnull)
    monkeypatch.setenv("PGPASSWORD", "wrong-horse")
    with pytest.raises(DynamicTableError, match="refused the login .* PGPASSWORD") as failure:
        shop.declare("orders", location=location)
    assert "horse" not in str(failure.value)
    monkeypatch.setenv("PGPASSWORD", password)
    fixes = []
    for _ in range(5):
        with pytest.raises(DynamicTableError) as failure:
            shop.declare("orders", location=location)
        fixes.append(re.search(r"[Rr]un ((GRANT|ALTER) .*)\.$", str(failure.value))[1])
        pg.sql(fixes[-1])
    assert fixes[-1] == 'ALTER ROLE "reader" REPLICATION'
    shop.declare("orders", location=location)
    shop.tables.create("orders_copy", "from public.orders", refresh_mode="incremental")
    shop.names = ["orders"]
    shop.step("delete from orders where id = 1")
    shop.db.close()
    assert password.encode() not in (tmp_path / "shop.duckdb").read_bytes() and password not in caplog.text


def test_the_servers_settings_come_with_their_fix(shop):
    with PostgresServer(wal_level="replica", max_replication_slots=1) as server:
        other = server.database()
        other.sql(ORDERS)
        with pytest.raises(DynamicTableError, match="ALTER SYSTEM SET wal_level = logical"):
            shop.declare("orders", location=other.location)
        server.crash()
        server.settings["wal_level"] = "logical"
        server.start()
        with pytest.raises(DynamicTableError, match="Raise max_replication_slots"):
            shop.declare("orders", location=other.location)
        assert other.published() == []


def test_a_server_that_does_not_answer(tables):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        location = f"postgresql://me@127.0.0.1:{silent.getsockname()[1]}/shop?connect_timeout=2"
        with pytest.raises(DynamicTableError, match="cannot be reached .*timeout expired"):
            tables.configure_source("orders", format="postgres", location=location)


def test_a_table_of_the_users_is_not_replaced(shop):
    shop.pg.sql(ORDERS)
    shop.db.execute("create schema public; create table public.orders as select 1")
    with pytest.raises(DynamicTableError, match="exists already"):
        shop.declare("orders")
    assert shop.pg.published() == []


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"location": "postgresql://me:hunter2@127.0.0.1/shop"}, "holds a password"),
        ({"location": "postgresql://me:hunter2/@?@127.0.0.1/shop"}, "holds a password"),
        ({"location": "postgresql://127.0.0.1/shop?pass%77ord=hunter2"}, "holds a password"),
        ({"location": "postgresql://127.0.0.1/shop?sslpassword=hunter2"}, "holds a password"),
        ({"location": "host=127.0.0.1 password = hunter2"}, "holds a password"),
        ({"location": "me:hunter2@127.0.0.1"}, "not a libpq URI"),
        ({"location": "postgresql://127.0.0.1/shop", "remote_table": "orders"}, "is not schema.table"),
        ({"location": "lake", "remote_table": "a.b", "format": "delta"}, "needs format postgres"),
    ],
)
def test_bad_config(keys, message):
    with pytest.raises(DynamicTableError, match=message) as failure:
        parse_source_config("raw.orders", {"format": "postgres"} | keys)
    assert "hunter2" not in str(failure.value)


def test_trino_refuses_the_format():
    config = parse_source_config("orders", {"format": "postgres", "location": "postgresql://127.0.0.1/shop"})
    with pytest.raises(DynamicTableError, match="raw.orders: format postgres works only on DuckDB"):
        SnapshotFeed(None, None).configure(Source(TableName("lake", "raw", "orders")), config)
