import duckdb
import pytest

from dynamic_tables.engines.duckdb.capture.tables import image_limits
from served.harness import Served


@pytest.fixture
def served(monkeypatch):
    """With no before-images, as large tables are: a write that is not logged then costs a rebuild."""
    monkeypatch.setattr(image_limits, "_SMALL_TABLE_ROWS", -1)
    with duckdb.connect() as connection:
        yield Served(connection)
