import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from dynamic_tables.engines.duckdb.table_store import DuckDBTableStore
from support import actions, assert_equals_query, internal_tables, rows

SETUP = "create table t as select current_date - (i * 40)::int as day, 9007199254740993 as v from range(5) r(i)"
DAILY = "select day, sum(v) as total, interval 1 microsecond as tick from t group by day"


def cold(path, **more):
    return {"partition_by": "day", "cold_after": "30 days", "cold_location": str(path), **more}


def cold_rows(db, path):
    DynamicTables(db).prune(delete=True)
    return sum(rows(db, f"select count(*) from '{file}'")[0][0] for file in path.rglob("*.parquet"))


def test_old_partitions_move_and_still_take_changes(db, tables, tmp_path):
    db.execute(SETUP)
    tables.create("daily", DAILY, **cold(tmp_path))
    tables.create("overall", "select sum(total) as total from daily")
    db.execute("comment on view daily is 'kept'")
    assert cold_rows(db, tmp_path) == 4
    for change, in_files in [
        ("insert into t values (current_date, 1), (date '2001-01-01', 1)", 5),
        ("update t set v = 7 where day = current_date - 40", 5),
        ("delete from t where day < current_date - 100", 2),
    ]:
        db.execute(change)
        assert set(actions(tables.refresh()).values()) == {"incremental"}
        assert_equals_query(db, "daily", DAILY)
        assert_equals_query(db, "overall", "select sum(v) as total from t")
        assert cold_rows(db, tmp_path) == in_files
    assert tables.verify("daily").ok
    assert rows(db, "select comment from duckdb_views() where view_name = 'daily'") == [("kept",)]


def test_a_backfill_corrects_frozen_cold_rows(db, tables, tmp_path):
    db.execute(SETUP)
    tables.create("daily", DAILY, **cold(tmp_path, partition_active_time="2 days"))
    db.execute("update t set v = 1")
    tables.refresh()
    tables.backfill("daily", where="day > current_date - 50")
    assert [total == 1 for (total,) in rows(db, "select total from daily order by day")] == [False] * 3 + [True] * 2
    assert cold_rows(db, tmp_path) == 4


def test_the_tier_comes_and_goes_with_its_config(db, tables, tmp_path):
    db.execute(SETUP)
    tables.create("daily", DAILY)
    tables.create("overall", "select sum(total) as total from daily")
    for config, in_files in [(cold(tmp_path / "a"), 4), (cold(tmp_path / "b"), 4), ({}, 0)]:
        assert "full" not in actions(tables.create("daily", DAILY, **config)).values()
        assert cold_rows(db, Path(config.get("cold_location", tmp_path / "none"))) == in_files
        db.execute("update t set v = v + 1")
        assert actions(tables.refresh())["daily"] == "incremental"
        assert_equals_query(db, "daily", DAILY)
        assert_equals_query(db, "overall", "select sum(v) as total from t")


@pytest.mark.parametrize("leave", ["drop", "release"])
def test_leaving_says_where_the_files_stay(db, tables, tmp_path, caplog, leave):
    db.execute(SETUP)
    tables.create("daily", DAILY, **cold(tmp_path))
    getattr(tables, leave)("daily")
    assert f"cold files stay in {next(tmp_path.iterdir())}" in caplog.text and internal_tables(db) == []
    assert rows(db, "select count(*) from duckdb_tables() where table_name like 'hot_%'") == [(0,)]
    if leave == "release":
        assert_equals_query(db, "daily", DAILY)


def test_a_missing_file_is_an_error_until_a_full_refresh(db, tables, tmp_path):
    db.execute(SETUP)
    tables.create("daily", DAILY, **cold(tmp_path))
    next(tmp_path.rglob("*.parquet")).unlink()
    with pytest.raises(DynamicTableError, match="cold file .* is missing"):
        tables.refresh()
    tables.refresh(full=True)
    assert_equals_query(db, "daily", DAILY)


def test_a_missing_file_costs_only_its_own_frozen_rows(db, tables, tmp_path):
    db.execute(SETUP)
    tables.create("daily", DAILY, **cold(tmp_path, partition_active_time="2 days"))
    db.execute("delete from t where day < current_date - 50")
    oldest, *intact, reproducible = sorted(tmp_path.rglob("*.parquet"))
    oldest.unlink(), reproducible.unlink()
    (result,) = tables.refresh(full=True)
    assert "gave up the 2 rows of 2 missing cold files" in result.reason
    assert rows(db, "select current_date - day from daily order by 1") == [(0,), (40,), (80,), (120,)]
    assert all(path.exists() for path in intact) and tables.status()[0].kept_rows == 0


def test_a_folder_that_is_not_mounted_costs_no_frozen_row(db, tables, tmp_path):
    db.execute(SETUP)
    tables.create("daily", DAILY, **cold(tmp_path / "cold", partition_active_time="2 days"))
    db.execute("delete from t where day < current_date - 50")
    away = (tmp_path / "cold").rename(tmp_path / "away")
    with pytest.raises(DynamicTableError, match="the whole folder of its cold files, .* is missing"):
        tables.refresh(full=True)
    away.rename(tmp_path / "cold")
    assert (actions(tables.refresh()), rows(db, "select count(*) from daily")) == ({"daily": "incremental"}, [(5,)])


def test_a_reader_outlives_a_refresh_of_its_file(db, tables, tmp_path):
    db.execute(SETUP)
    tables.create("daily", DAILY, **cold(tmp_path))
    with db.cursor() as reader:
        before = rows(reader, "begin; from daily order by day")
        db.execute("update t set v = 0")
        assert actions(tables.refresh()) == {"daily": "incremental"}
        assert rows(reader, "from daily order by day") == before


def test_a_rebuild_with_the_same_rows_writes_no_new_file(db, tables, tmp_path):
    db.execute(SETUP)
    tables.create("daily", DAILY, **cold(tmp_path))
    assert (actions(tables.refresh(full=True)), tables.prune()) == ({"daily": "full"}, [])
    assert_equals_query(db, "daily", DAILY)


def test_an_encrypted_database_gets_no_plain_files(db, tables, tmp_path, monkeypatch, caplog):
    db.execute(f"set force_mbedtls_unsafe = true; attach '{tmp_path / 'e.db'}' (encryption_key 'test'); use e; {SETUP}")
    with pytest.raises(DynamicTableError, match="main.daily: its database is encrypted"):
        tables.create("daily", DAILY, **cold(tmp_path))
    # An earlier release stored such a table.
    monkeypatch.setattr(DuckDBTableStore, "check_config", lambda store: None)
    tables.create("daily", DAILY, **cold(tmp_path))
    db.execute("update t set v = 1")
    assert actions(tables.refresh()) == {"daily": "incremental"}
    assert_equals_query(db, "daily", DAILY)
    assert not list(tmp_path.rglob("*.parquet")) and "no more rows move to files" in caplog.text


CRASH = """
import os, sys, duckdb
from dynamic_tables import DynamicTables
from dynamic_tables.engines.duckdb.session import DuckDBSession
fetch = DuckDBSession.fetch
def dying(self, sql, *args):
    result = fetch(self, sql, *args)
    return os._exit(9) if sql.startswith(sys.argv[2]) else result
DuckDBSession.fetch = dying
DynamicTables(duckdb.connect(sys.argv[1])).refresh()
"""


@pytest.mark.parametrize("statement", ["COPY", "CREATE OR REPLACE VIEW", "COMMIT"])
def test_a_crash_in_a_move_loses_and_doubles_nothing(tmp_path, statement):
    path = tmp_path / "w.duckdb"
    with duckdb.connect(path) as db:
        db.execute(SETUP)
        DynamicTables(db).create("daily", DAILY, **cold(tmp_path))
        db.execute("create table earlier as from daily; update t set v = 1")
    assert subprocess.run([sys.executable, "-c", CRASH, path, statement]).returncode == 9
    with duckdb.connect(path) as db:
        assert_equals_query(db, "daily", DAILY if statement == "COMMIT" else "from earlier")
        assert "full" not in actions(DynamicTables(db).refresh()).values()
        assert_equals_query(db, "daily", DAILY)
        assert cold_rows(db, tmp_path) == 4
