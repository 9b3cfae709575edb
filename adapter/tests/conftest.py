import duckdb
import pytest

from dynamic_tables import DynamicTables


@pytest.fixture
def db():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture
def tables(db):
    return DynamicTables(db)
