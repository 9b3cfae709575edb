import pytest

from dynamic_tables.refresh.side_round import SideRound
from side_rounds.harness import Gate


@pytest.fixture
def gate(db):
    return Gate(db)


@pytest.fixture
def in_the_gap(monkeypatch):
    """Takes work to do between a capture and the snapshot of the next side round."""
    waiting, begin = [], SideRound.__init__

    def begin_later(*arguments):
        if waiting:
            waiting.pop(0)()
        begin(*arguments)

    monkeypatch.setattr(SideRound, "__init__", begin_later)
    yield waiting.append
    assert not waiting
