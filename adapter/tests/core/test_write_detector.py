"""A round skips its scans only when the files show that nobody wrote."""

import duckdb
import pytest

from dynamic_tables import DynamicTables
from dynamic_tables.engines.duckdb.capture.tables.stream import StreamCapture
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.engines.duckdb.session import DuckDBSession
from dynamic_tables.engines.duckdb.write_detector import FileWriteDetector
from support import actions, rows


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
        tables = DynamicTables(DuckDBEngine(db, FileWriteDetector(is_only_writer=True)))
        tables.create("copy", "from t")
        writer.execute(before)
        tables.refresh()
        scans.clear()
        assert (actions(tables.refresh()), scans) == ({"copy": "no_change"}, [])
        writer.execute(after)
        assert actions(tables.refresh()) == {"copy": "incremental"}


def test_a_commit_beside_a_round_on_an_applications_connection_is_seen(tmp_path, monkeypatch):
    with duckdb.connect(tmp_path / "w.duckdb") as db, db.cursor() as writer:
        db.execute("create table t as select 1 as k")
        tables, commit = DynamicTables(db), DuckDBSession.commit
        tables.create("copy", "from t")
        writer.execute("begin; update t set k = 2")
        with monkeypatch.context() as patch:
            patch.setattr(DuckDBSession, "commit", lambda self: (writer.commit(), commit(self)))
            assert actions(tables.refresh()) == {"copy": "no_change"}
        assert actions(tables.refresh()) == {"copy": "incremental"}
        assert rows(db, "from copy") == [(2,)]


def test_a_backfill_counts_the_rows_of_a_table_that_needed_no_check(tmp_path):
    with duckdb.connect(tmp_path / "w.duckdb") as db:
        db.execute("create table t as select 1 as k")
        tables = DynamicTables(DuckDBEngine(db, FileWriteDetector(is_only_writer=True)))
        tables.create("base", "from t", immutable_where="k < 1")
        tables.create("checked", "from base")
        tables.create("unchecked", "from base", immutable_where="k < 1")
        db.execute("insert into t values (0)")
        tables.refresh("unchecked")
        tables.backfill("base", "k < 1")
        assert tables.status("unchecked")[0].rows == 2
        db.execute("insert into t values (2)")
        assert actions(tables.refresh("unchecked")) == {"base": "incremental", "unchecked": "incremental"}
        assert rows(db, "from unchecked order by k") == [(0,), (1,), (2,)]


def test_a_commit_that_writes_no_wal_is_seen(db, tmp_path):
    db.execute(f"attach '{tmp_path / 'w.duckdb'}' as w (recovery_mode no_wal_writes); use w")
    db.execute("create table t as select 1 as k")
    tables = DynamicTables(DuckDBEngine(db, FileWriteDetector(is_only_writer=True)))
    tables.create("copied", "from t")
    tables.refresh()
    db.execute("update t set k = 2")
    assert actions(tables.refresh()) == {"copied": "incremental"}
    assert rows(db, "from copied") == [(2,)]


@pytest.mark.parametrize("capture", ["stream", "binlog"])
def test_a_generated_column_that_reads_the_clock_changes_without_a_write(tmp_path, capture):
    with duckdb.connect(tmp_path / "clock.duckdb") as db:
        db.execute("create table t (k int, seen as (epoch_us(now()) + k)); insert into t values (1)")
        db.execute("create table u (k int, twice as (k * 2), added timestamp default now())")
        tables = DynamicTables(DuckDBEngine(db, FileWriteDetector(is_only_writer=True)))
        tables.configure_source("t", change_capture=capture)
        tables.create("copied", "from t")
        tables.create("steady", "from u")
        for _ in range(3):
            before = rows(db, "from copied")
            assert actions(tables.refresh()) == {"copied": "incremental", "steady": "no_change"}
            assert rows(db, "from copied") > before
        assert "snapshot" not in str(tables.explain("steady"))
