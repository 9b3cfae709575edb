"""A round skips its scans only when the files show that nobody wrote."""

import duckdb
import pytest

from dynamic_tables import DynamicTables
from dynamic_tables.capture.stream import StreamCapture
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from support import actions


@pytest.fixture
def scans(monkeypatch):
    seen, poll = [], StreamCapture.poll
    monkeypatch.setattr(StreamCapture, "poll", lambda self: seen.append(1) or poll(self))
    return seen


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("select 1", "update t set k = 2"),
        ("checkpoint", "update t set k = 2; checkpoint"),
        ("begin; update t set k = 2", "commit"),
    ],
)
def test_an_idle_file_is_not_scanned_and_any_commit_is_seen(tmp_path, scans, before, after):
    with duckdb.connect(tmp_path / "w.duckdb") as db, db.cursor() as writer:
        db.execute("create table t as select 1 as k")
        tables = DynamicTables(DuckDBEngine(db, is_only_writer=True))
        tables.create("copy", "from t")
        writer.execute(before)
        tables.refresh()
        scans.clear()
        assert (actions(tables.refresh()), scans) == ({"copy": "no_change"}, [])
        writer.execute(after)
        assert actions(tables.refresh()) == {"copy": "incremental"}
