"""Lake tables as other engines write them."""

import datetime
import decimal

import pyarrow as pa
import pytest

from dynamic_tables import DynamicTableError
from sources.kinds import Iceberg, orders
from sources.lake_files import DeltaLog, commit_delete_file, removal, with_deletion_vector
from sources.test_lakes import lake, refreshed
from support import assert_equals_query, rows

deltalake = pytest.importorskip("deltalake")

LAST_DAY = pa.array([datetime.datetime(9999, 12, 31)], pa.timestamp("us", "UTC"))
PAIR = {"type": "struct", "fields": [{"name": n, "type": "long", "nullable": True, "metadata": {}} for n in "ab"]}
FILES = {
    "INT96": ("timestamp", LAST_DAY, {"use_deprecated_int96_timestamps": True}),
    "milliseconds": ("timestamp", LAST_DAY.cast(pa.timestamp("ms", "UTC")), {}),
    "nanoseconds": ("timestamp", pa.array([1_001], pa.timestamp("ns", "UTC")), {}),
    "a narrower integer": ("long", pa.array([1], pa.int32()), {}),
    "a decimal as an integer": ("decimal(5,2)", [decimal.Decimal("100.50")], {"store_decimal_as_integer": True}),
    "text as bytes": ("string", [b"a"], {}),
    "a name in capitals": ("long", [1], {"column": "X"}),
    "a missing column": ("long", [1], {"column": "other"}),
    "a missing field": (PAIR, [{"b": 1}], {}),
    "fields in another order": (PAIR, pa.array([(1, 2)], pa.struct([("b", pa.int64()), ("a", pa.int64())])), {}),
}


def follow(tables, log):
    tables.configure_source("src", format="delta", location=str(log.folder))
    tables.create("copied", "from src", refresh_mode="incremental")


def assert_follows(db, tables, log):
    assert tables.refresh()[0].action == "incremental"
    db.register("scanned", pa.table(deltalake.DeltaTable(log.folder).scan()))
    assert_equals_query(db, "copied", "from scanned")


@pytest.mark.parametrize("name", FILES)
def test_a_delta_file_gives_the_rows_that_deltalake_reads(db, tables, tmp_path, name):
    type_, values, options = FILES[name]
    log = DeltaLog(tmp_path, type_)
    log.commit(first := log.add("a.parquet", values, **options))
    follow(tables, log)
    log.commit(log.add("b.parquet", values, **options))
    assert_follows(db, tables, log)
    log.commit(removal(first))
    assert_follows(db, tables, log)


def test_a_shallow_clone_of_a_delta_table(db, tables, tmp_path):
    original, clone = DeltaLog(tmp_path / "original"), DeltaLog(tmp_path / "clone")
    follow(tables, clone)
    added = original.add("a.parquet", [1, 2])
    clone.commit({"add": added["add"] | {"path": (original.folder / "a.parquet").as_uri()}})
    assert_follows(db, tables, clone)
    assert rows(db, "from copied order by x") == [(1,), (2,)]


def test_deletion_vectors_that_come_grow_and_go(db, tables, tmp_path):
    log = DeltaLog(tmp_path, features=["deletionVectors"])
    log.commit(file := log.add("a.parquet", [10, 11, 12]))
    follow(tables, log)
    for positions, left in [([1], [10, 12]), ([0, 1], [12])]:
        log.commit(removal(file), file := with_deletion_vector(file, positions))
        assert tables.refresh()[0].action == "incremental"
        assert rows(db, "select list(x order by x) from copied") == [(left,)]
    log.commit(removal(file), log.add("b.parquet", [12, 13]))
    assert_follows(db, tables, log)


def test_type_widening_is_refused_by_name(tables, tmp_path):
    log = DeltaLog(tmp_path, features=["typeWidening"])
    with pytest.raises(DynamicTableError, match="main.src cannot be read: .* feature TypeWidening. Drop the feature"):
        follow(tables, log)


def test_iceberg_position_deletes(db, tables, tmp_path):
    source = lake(db, tables, tmp_path, Iceberg)
    (task,) = source.table.scan().plan_files()
    source.append(orders(3))
    assert refreshed(db, tables) == ("incremental", 3, 60)
    for position, left in [(1, (2, 40)), (0, (1, 30))]:
        commit_delete_file(source.table, "POSITION_DELETES", {"file_path": [task.file.file_path], "pos": [position]})
        assert refreshed(db, tables) == ("incremental", *left)
    source.append(orders(4))
    assert refreshed(db, tables) == ("incremental", 2, 70)


def test_iceberg_equality_deletes_are_refused_by_name(db, tables, tmp_path):
    source = lake(db, tables, tmp_path, Iceberg)
    commit_delete_file(source.table, "EQUALITY_DELETES", {"id": [1]})
    with pytest.raises(DynamicTableError, match="main.orders cannot be read: it has equality deletes.*Compact"):
        tables.refresh()
    assert rows(db, "from total") == [(2, 30)]
