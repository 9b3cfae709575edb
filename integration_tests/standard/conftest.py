"""The fixtures of dbt's adapter test suite, on a profile of `type: dynamic`."""

import pytest
from dbt.tests.fixtures.project import *  # noqa: F403


@pytest.fixture(scope="class")
def dbt_profile_target(tmp_path_factory):
    path = tmp_path_factory.mktemp("database") / "standard.duckdb"
    return {"type": "dynamic", "path": str(path), "threads": 4}
