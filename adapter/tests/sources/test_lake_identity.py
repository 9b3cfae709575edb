"""A lake table, or one of its files, can have an old name and other rows."""

import os
import shutil
import time
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from sources.kinds import Delta, Iceberg, orders
from sources.lake_files import DeltaLog, removal
from sources.test_lakes import each_format, lake, refreshed
from support import rows


def follow(tables, log):
    pytest.importorskip("deltalake")
    tables.configure_source("orders", format="delta", location=str(log.folder))
    tables.create("total", "select count(*), sum(x) from orders", refresh_mode="incremental")


def written_later(path):
    """Whatever the resolution of the file system's clock."""
    os.utime(path, (time.time() + 5,) * 2)


@each_format
def test_a_table_that_is_restored_and_reaches_the_same_version_again(db, tables, tmp_path, kind):
    source = lake(db, tables, tmp_path, kind)
    shutil.copytree(source.location, tmp_path / "backup")
    backed_up = getattr(source.table, "metadata_location", None)
    source.append(orders(3))
    assert refreshed(db, tables) == ("incremental", 3, 60)
    shutil.rmtree(source.location)
    shutil.copytree(tmp_path / "backup", source.location)
    if backed_up:
        source.catalog.drop_table("shop.orders")
        source.table = source.catalog.register_table("shop.orders", backed_up)
    source.append(orders(6))
    assert refreshed(db, tables) == ("incremental", 3, 90)


def test_a_delta_table_that_is_made_again_from_files_with_the_same_names(db, tables, tmp_path):
    log = DeltaLog(tmp_path / "t")
    added = log.add("a.parquet", [1, 2])
    log.commit(added)
    follow(tables, log)
    shutil.rmtree(log.folder)
    again = DeltaLog(log.folder)
    again.add("a.parquet", [3, 4])
    again.commit(added)
    assert refreshed(db, tables) == ("incremental", 2, 7)


@pytest.mark.parametrize("is_then_compacted", [False, True])
def test_a_delta_file_whose_name_is_used_again(db, tables, tmp_path, is_then_compacted):
    log = DeltaLog(tmp_path / "t")
    log.commit(first := log.add("a.parquet", [1, 2]), log.add("kept.parquet", [10]))
    follow(tables, log)
    log.commit(removal(first))
    log.commit(second := log.add("a.parquet", [3, 4]))
    written_later(log.folder / "a.parquet")
    if is_then_compacted:
        log.commit(removal(second), log.add("b.parquet", [3, 4]))
    assert refreshed(db, tables) == ("incremental", 3, 17)


def test_an_iceberg_file_whose_name_is_used_again(db, tables, tmp_path):
    source, path = lake(db, tables, tmp_path, Iceberg), str(tmp_path / "added.parquet")
    pq.write_table(orders(3, 6, 12), path)
    source.table.add_files([path])
    assert refreshed(db, tables) == ("incremental", 5, 240)
    source.delete("id >= 3")
    pq.write_table(orders(3, 9, 12), path)
    written_later(path)
    source.table.add_files([path])
    assert refreshed(db, tables) == ("incremental", 5, 270)
    source.table.add_files([path], check_duplicate_files=False)
    assert refreshed(db, tables) == ("incremental", 8, 510)
    tables.refresh(full=True)
    assert rows(db, "from total") == [(8, 510)]


def test_an_iceberg_folder_that_holds_a_dropped_table_too_is_refused(db, tables, tmp_path):
    source = lake(db, tables, tmp_path, Iceberg)
    source.append(orders(3))
    dropped = list(Path(source.location, "metadata").iterdir())
    source.create_empty()
    source.append(orders(7))
    with pytest.raises(DynamicTableError, match="main.orders cannot be read: .* made again .* catalog://"):
        tables.refresh()
    for path in dropped:
        path.unlink()
    assert refreshed(db, tables) == ("incremental", 1, 70)


@each_format
def test_verify_reads_the_lake_and_writes_nothing(tmp_path, kind):
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        source = lake(db, DynamicTables(db), tmp_path, kind)
    with duckdb.connect(tmp_path / "shop.duckdb", read_only=True) as db:
        assert DynamicTables(db).verify("total").ok
        source.append(orders(3))
        found = DynamicTables(db).verify("total")
        assert not found.ok and "main.orders differs from the lake in 1 row;" in found.detail


def test_verify_finds_a_copy_that_was_edited(db, tables, tmp_path):
    lake(db, tables, tmp_path, Delta)
    db.execute("update orders set amount = 0; update total set amount = 0")
    assert "differs from the lake in 4 rows" in tables.verify("total").detail
    tables.refresh(full=True)
    assert tables.verify("total").ok and rows(db, "from total") == [(2, 30)]


@pytest.mark.parametrize("read", ["orders", "query_table('orders')", "query('from hiding')"])
def test_an_empty_partition_value_in_a_lake_however_it_is_read(db, tables, tmp_path, read):
    write = pytest.importorskip("deltalake").write_deltalake
    write(tmp_path, pa.table({"id": [1, 2], "k": ["a", ""]}), partition_by=["k"])
    tables.configure_source("orders", format="delta", location=str(tmp_path))
    db.execute("create view hiding as from orders")
    tables.create("counts", f"select k, count(*) from {read} group by k")
    write(tmp_path, pa.table({"id": [3], "k": [""]}), mode="append")
    assert not tables.verify("counts")
    tables.refresh()
    assert rows(db, "from counts order by k") == [("", 2), ("a", 1)]
