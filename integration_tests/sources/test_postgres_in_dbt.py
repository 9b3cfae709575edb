import pytest

from clients.harness import require
from integration_tests.postgres_server import PROGRAMS, PostgresServer

APP = """
create schema app;
create table app.payments (id integer primary key, amount integer);
create table public.fees (id integer primary key, amount integer);
insert into app.payments values (1, 10), (2, 20);
insert into fees values (1, 1);
"""
NET = "select sum(p.amount - f.amount) as net from {{ source('app', 'payments') }} p, {{ source('app', 'fees') }} f"


@pytest.fixture
def pg():
    require(PROGRAMS, "the PostgreSQL server")
    with PostgresServer() as server:
        yield server.database()


def declare(shop, location):
    payments = {"name": "payments", "columns": [{"name": "amount", "data_tests": ["not_null"]}]}
    tables = [payments, {"name": "fees", "meta": {"remote_table": "public.fees"}}]
    source = {"name": "app", "meta": {"format": "postgres", "location": location}, "tables": tables}
    shop.write("models/sources.yml", {"sources": [source]})


def test_models_and_tests_read_a_postgresql_source(shop, pg):
    pg.sql(APP)
    declare(shop, pg.location)
    shop.model("net", NET, refresh_mode="incremental")
    shop.model("plain", "select * from {{ source('app', 'fees') }}", "table")
    shop.dbt("build")
    assert shop.rows("net") == [(28,)] and len(pg.slots()) == 1

    pg.sql("update fees set amount = 2; insert into app.payments values (3, null)")
    assert "Got 1 result" in shop.dbt("test", succeeds=False).log
    assert shop.dbt("run").actions == {"net": "incremental"}
    assert (shop.rows("net"), shop.rows("plain")) == ([(26,)], [(1, 2)])

    pg.sql("delete from app.payments where id > 1")
    assert shop.refresh() == {"main.net": "incremental"}
    assert shop.rows("net") == [(8,)]

    shop.model("net", "select 1 as net")
    shop.dbt("run", "--select", "net")
    assert pg.slots() == pg.published() == []


def test_a_password_is_refused_and_not_shown(shop):
    declare(shop, "postgresql://me:hunter2@127.0.0.1:1/shop")
    shop.model("net", NET)
    log = shop.dbt("run", succeeds=False).log
    assert "holds a password" in log and "hunter2" not in log
