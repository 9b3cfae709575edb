import pytest

from clients.harness import SHOP
from server.harness import Served


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A server of shop.sql for a whole file, whose tests leave it as they found it."""
    with Served(tmp_path_factory.mktemp("shop")) as served:
        served.db.execute(SHOP)
        yield served


@pytest.fixture
def own_shop(tmp_path):
    with Served(tmp_path) as served:
        served.db.execute(SHOP)
        yield served
