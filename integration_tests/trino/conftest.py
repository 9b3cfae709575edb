"""Tests that need a Trino server are skipped, unless TRINO_TESTS is `all`, or `short` for a few.

They are those in test_trino_*.py, and any other that uses `port`. They start a node of their own, and fail if they
cannot. TRINO_PORT names one that `cluster.py` has already started.
"""

import math
import os
import uuid
from collections import Counter
from pathlib import Path

import pytest

from dynamic_tables import DynamicTables

WANTED = os.environ.get("TRINO_TESTS")
NO_SERVER = "needs a Trino server: run `make test-trino`"


def pytest_configure(config):
    config.addinivalue_line("markers", "short: part of the short run against Trino")


def pytest_collection_modifyitems(config, items):
    ours = [item for item in items if item.path.parent == Path(__file__).parent]
    if not WANTED:
        for item in ours:
            if item.path.match("test_trino_*.py"):
                item.add_marker(pytest.mark.skip(reason=NO_SERVER))
    elif WANTED == "short":
        long = {item for item in ours if not item.get_closest_marker("short")}
        config.hook.pytest_deselected(items=list(long))
        items[:] = [item for item in items if item not in long]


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
    if not WANTED:
        pytest.skip(NO_SERVER)
    from integration_tests.trino.cluster import cluster

    if running := os.environ.get("TRINO_PORT"):
        yield int(running)
    else:
        try:
            with cluster(tmp_path_factory.mktemp("trino")) as started:
                yield started
        except SystemExit as reason:  # pytest would report it for the first test only.
            pytest.fail(str(reason), pytrace=False)


@pytest.fixture
def lake(port):
    return Lake(port)


@pytest.fixture(scope="module")
def shared_lake(port):
    return Lake(port)
