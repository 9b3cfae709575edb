import itertools

import duckdb
import pytest

from clients.harness import require
from integration_tests.postgres_server import PROGRAMS, PostgresServer
from postgres.harness import Shop
from runner.harness import eventually

_numbers = itertools.count()


@pytest.fixture(scope="package")
def server():
    require(PROGRAMS, "the PostgreSQL server")
    with PostgresServer(autovacuum="off") as server:
        yield server


@pytest.fixture
def pg(server, request):
    """An empty database. An indirect parameter is its encoding."""
    name, admin = f"shop{next(_numbers)}", server.database()
    admin.sql(f"create database {name} template template0 encoding '{getattr(request, 'param', 'UTF8')}'")
    yield server.database(name)
    eventually(lambda: not admin.sql("select 1 from pg_replication_slots where active"), pause=0.01)
    admin.sql("select pg_drop_replication_slot(slot_name) from pg_replication_slots")


@pytest.fixture
def shop(pg, tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        yield Shop(pg, connection)
