"""Databases that are renamed, copied, archived or restored."""

import shutil

import duckdb
import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from support import actions, assert_equals_query, rows

SETUP = """
create table visits as select current_date - (i * 40)::int as day, i as gate from range(5) r(i);
create view recent as from "live"."main"."visits"
"""
DAILY = "select day, count(*) as n from {} group by day"


@pytest.mark.parametrize("source", ['"live"."main"."visits"', "LIVE.main.visits", "live.visits", "live.main.recent"])
@pytest.mark.parametrize("capture", ["stream", "binlog"])
@pytest.mark.parametrize("beside_the_original", [False, True])
def test_a_copy_reads_its_own_tables(tmp_path, source, capture, beside_the_original):
    with duckdb.connect(tmp_path / "live.duckdb") as db:
        db.execute(SETUP)
        DynamicTables(db).create("daily", DAILY.format(source), base_table_cdc_format=capture)
    shutil.copy(tmp_path / "live.duckdb", tmp_path / "my branch.duckdb")
    with duckdb.connect(tmp_path / "my branch.duckdb") as db:
        if beside_the_original:
            db.execute(f"attach '{tmp_path / 'live.duckdb'}'")
        db.execute("insert into visits values (current_date, 9)")
        tables = DynamicTables(db)
        assert tables.verify("daily").missing_rows == 1
        assert actions(tables.refresh()) == {"daily": "incremental"}
        assert_equals_query(db, "daily", DAILY.format("visits"))


def test_an_alias_that_is_called_as_the_database_was_stays(tmp_path):
    sql = "select live.s.x, 'live.main.t' as text from live.main.t as live"
    with duckdb.connect(tmp_path / "live.duckdb") as db:
        db.execute("create table t as select {'x': 1} as s")
        DynamicTables(db).create("copy", sql)
    with duckdb.connect((tmp_path / "live.duckdb").rename(tmp_path / "other.duckdb")) as db:
        db.execute("insert into t values ({'x': 2})")
        assert actions(DynamicTables(db).refresh()) == {"copy": "incremental"}
        assert rows(db, "from copy order by x") == [(1, "live.main.t"), (2, "live.main.t")]


def test_binlog_follows_a_database_that_is_attached_under_another_name(db, tables, tmp_path):
    db.execute(f"attach '{tmp_path / 'a.duckdb'}' as live; create table live.t as select 1 as k")
    tables.create("live.main.copy", "from live.main.t", base_table_cdc_format="binlog")
    db.execute(f"detach live; attach '{tmp_path / 'a.duckdb'}' as other")
    tables.refresh()
    db.execute("insert into other.t values (2)")
    assert actions(tables.refresh()) == {"copy": "incremental"}
    assert rows(db, "from other.copy order by k") == [(1,), (2,)]


def cold_table(path, location):
    with duckdb.connect(path) as db:
        db.execute(SETUP)
        keys = {"partition_by": "day", "cold_after": "30 days", "cold_location": str(location)}
        DynamicTables(db).create("daily", DAILY.format("visits"), **keys)


def change_everything(path):
    with duckdb.connect(path) as db:
        db.execute("insert into visits from visits")
        assert actions(DynamicTables(db).refresh()) == {"daily": "incremental"}


def counts(path):
    with duckdb.connect(path) as db:
        return [n for (n,) in rows(db, "select n from daily")]


def test_no_database_deletes_a_file_that_another_lists(tmp_path):
    live, backup, archive = (tmp_path / f"{name}.duckdb" for name in ("live", "backup", "archive"))
    cold_table(live, tmp_path / "cold")
    shutil.copy(live, backup)
    change_everything(live)
    with duckdb.connect(live) as db:
        assert len(DynamicTables(db).prune()) == 4
        assert DynamicTables(db).prune(copies=[backup], delete=True) == []
    live.rename(archive)
    cold_table(live, tmp_path / "cold")
    for path in (live, shutil.copy(archive, tmp_path / "branch.duckdb")):
        change_everything(path)
        with duckdb.connect(path) as db:
            DynamicTables(db).prune(delete=True)
            DynamicTables(db).drop("daily")
    assert (counts(backup), counts(archive)) == ([1] * 5, [2] * 5)


def test_cold_files_that_moved_with_their_location_are_found(tmp_path):
    cold_table(tmp_path / "live.duckdb", tmp_path / "cold")
    moved = (tmp_path / "cold").rename(tmp_path / "moved")
    with duckdb.connect(tmp_path / "live.duckdb") as db:
        keys = {"partition_by": "day", "cold_after": "30 days", "cold_location": str(moved)}
        assert actions(DynamicTables(db).create("daily", DAILY.format("visits"), **keys)) == {"daily": "no_change"}
    assert counts(tmp_path / "live.duckdb") == [1] * 5


def test_a_database_that_is_open_read_only_says_so(tmp_path):
    with duckdb.connect(tmp_path / "archive.duckdb") as db:
        db.execute("create table t as select 1 as k")
        DynamicTables(db).create("copy", "from t")
    with duckdb.connect(tmp_path / "archive.duckdb", read_only=True) as db:
        with pytest.raises(DynamicTableError, match="read-only.*Open it for writing"):
            DynamicTables(db).refresh()
        assert DynamicTables(db).verify("copy").ok
