from contextlib import closing

import pytest

from query_rewrite.harness import Shop


@pytest.fixture
def shop(caplog):
    with closing(Shop()) as shop:
        yield shop
    assert not [record for record in caplog.get_records("call") if "could not be rewritten" in record.message]
