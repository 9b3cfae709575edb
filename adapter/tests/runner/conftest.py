import pytest

from runner.harness import Site


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "shop.duckdb") as site:
        site.sql("create table orders as select 1 as amount")
        yield site
