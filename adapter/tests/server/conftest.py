from contextlib import ExitStack

import pytest

from server.harness import Served


@pytest.fixture
def serve(tmp_path):
    """Takes `tls`, `cursor`, and the fields of Limits."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Served(tmp_path, **options))


@pytest.fixture
def served(serve):
    return serve()


@pytest.fixture
def pg(served):
    """A writer's psycopg 3 connection, in autocommit."""
    return served.connect()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One server for a whole file, whose tests leave nothing behind."""
    with Served(tmp_path_factory.mktemp("served")) as served:
        yield served
