"""Most of these tests need a Trino server, so they run only with TRINO_TESTS=all, or TRINO_TESTS=short for a few.

They start a node of their own. TRINO_PORT names one that `integration_tests.trino.cluster` has already started.
"""

import math
import os
import uuid
from collections import Counter
from pathlib import Path

import pytest

from dynamic_tables import DynamicTables

WANTED = os.environ.get("TRINO_TESTS")
collect_ignore_glob = [] if WANTED else ["test_trino_*.py"]


def pytest_configure(config):
    config.addinivalue_line("markers", "short: part of the short run against Trino")


def pytest_collection_modifyitems(items):
    if WANTED == "short":
        here = Path(__file__).parent
        items[:] = [item for item in items if item.path.parent != here or item.get_closest_marker("short")]


class Lake:
    """A schema of its own, and dynamic tables in it."""

    def __init__(self, port):
        self.port, self.schema = port, f"t_{uuid.uuid4().hex[:8]}"
        self.connection = self.connect()
        self.sql(f"create schema {self.schema}")
        self.models = {}
        self.tables = self.open()

    def connect(self):
        from integration_tests.trino.cluster import connect

        return connect(self.port, self.schema)

    def open(self, **tuning):
        """As another process would."""
        from dynamic_tables.engines.trino import TrinoEngine, Tuning

        return DynamicTables(TrinoEngine(self.connection, Tuning(**tuning)))

    def sql(self, *statements):
        for statement in statements:
            rows = self.connection.cursor().execute(statement).fetchall()
        return [tuple(row) for row in rows]

    def create(self, name, sql, **config):
        self.models[name] = sql
        return self.tables.create(name, sql, **{"refresh_mode": "incremental"} | config)[-1]

    def refresh(self, name):
        """The table's own result, once its rows have been compared with its query's."""
        result = self.tables.refresh(name)[-1]
        self.check(name)
        return result

    def rows(self, query):
        return Counter(repr([_rounded(value) for value in row]) for row in self.sql(query))

    def check(self, name):
        assert self.rows(f"select * from {name}") == self.rows(self.models[name])

    def internal_tables(self):
        return {name for (name,) in self.sql("show tables from _dynamic_tables")}


def _rounded(value):
    return float(f"{value:.10g}") if isinstance(value, float) and math.isfinite(value) else value


@pytest.fixture(scope="session")
def port(tmp_path_factory):
    from integration_tests.trino.cluster import cluster

    if running := os.environ.get("TRINO_PORT"):
        yield int(running)
    else:
        with cluster(tmp_path_factory.mktemp("trino")) as started:
            yield started


@pytest.fixture
def lake(port):
    return Lake(port)


@pytest.fixture(scope="module")
def shared_lake(port):
    return Lake(port)
