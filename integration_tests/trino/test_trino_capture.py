"""Each way in which a source changes, and what we keep of our own."""

import re

import pytest

from dynamic_tables import DynamicTableError
from dynamic_tables.engines.trino.capture import SnapshotDiff
from dynamic_tables.engines.trino.ranges import Ranges
from dynamic_tables.syntax.expressions import Column


def did(result):
    return result.action, result.rows_inserted, result.rows_deleted


@pytest.fixture
def files(lake, monkeypatch):
    """A source of seven files, which counts as large. Comparing whole snapshots is an error."""
    lake.tables = lake.open(large_rows=1)
    monkeypatch.delattr(SnapshotDiff, "of_whole_snapshots")
    lake.sql(
        "create table t with (partitioning = array['truncate(id, 10)']) as "
        "select id, id % 3 as v from unnest(sequence(0, 69)) as s(id)"
    )
    lake.create("result", "select id / 2 as pair, v > 0 as flag from t")
    return lake


@pytest.mark.short
def test_appends_and_delete_files_are_read_from_their_files(files):
    files.sql("insert into t values (70, 1), (70, 1)")
    assert did(files.refresh("result")) == ("incremental", 2, 0)
    # The file in the middle is among the last that are searched. Row 34 has a twin in the table, which must stay.
    files.sql(
        "merge into t using (values (1, 0), (34, null), (80, 1)) as c(id, v) on t.id = c.id "
        "when matched and c.v is null then delete when matched then update set v = c.v "
        "when not matched then insert values (c.id, c.v)"
    )
    assert did(files.refresh("result")) == ("incremental", 2, 2)


def test_deleted_rows_are_looked_for_at_the_ends_and_beside_new_files(files, monkeypatch):
    counted = []

    def lost(diff, old, new, paths, lost=SnapshotDiff._lost):
        counted.append(sorted(int(re.findall(r"id_trunc=(\d+)", path)[0]) for path in paths))
        return lost(diff, old, new, paths)

    monkeypatch.setattr(SnapshotDiff, "_lost", lost)
    files.sql("update t set v = 0 where id = 34")
    assert did(files.refresh("result")) == ("incremental", 1, 1)
    assert counted == [[0, 30, 40, 60]]


@pytest.mark.parametrize("type_", ["DATE", "TIMESTAMP(6)", "TIMESTAMP(6) WITH TIME ZONE"])
def test_ranges_cover_the_keys_and_not_the_gaps(lake, type_):
    def days(*numbers):
        listed = ", ".join(f"date '2024-01-0{number}'" for number in numbers)
        return f"select cast(d as {type_}) as k from (values {listed}) as v(d)"

    covered = Ranges(lake.tables.engine.client()).cover("k", Column("k", type_), days(1, 9))
    assert lake.sql(f"select day(k) from ({days(1, 5, 9)}) where {covered} order by 1") == [(1,), (9,)]


def test_optimize_and_dropped_files(files):
    files.sql("delete from t where id % 10 = 5 and id < 20", "delete from t where id >= 60")
    assert did(files.refresh("result")) == ("incremental", 0, 12)
    files.sql("alter table t execute optimize")
    assert files.refresh("result").action == "no_change"
    files.sql("update t set v = 0 where id = 22", "alter table t execute optimize", "insert into t values (23, 0)")
    assert did(files.refresh("result")) == ("incremental", 2, 1)


def test_replaced_expired_and_altered_sources_cause_a_rebuild(files):
    expire = "alter table t execute expire_snapshots(retention_threshold => '0s')"
    swap = [f"alter table t rename column {old} to {new}" for old, new in (("id", "x"), ("v", "id"), ("x", "v"))]
    for statements, reason in [
        (["create or replace table t as select * from t where id < 9"], "was replaced"),
        (["insert into t values (9, 1)", expire], "has expired"),
        (swap, "columns changed"),
    ]:
        files.sql(*statements)
        result = files.refresh("result")
        assert result.action == "full" and reason in result.reason


def test_a_last_column_that_is_dropped_and_added_again_causes_a_rebuild(files):
    again = ["alter table t drop column v", "alter table t add column v bigint"]
    for statements, reason in [([*again, "insert into t values (70, 1)"], "columns of"), (again, "columns changed")]:
        files.sql(*statements)
        result = files.refresh("result")
        assert result.action == "full" and reason in result.reason


def test_a_source_in_another_catalog_gives_a_diffed_rebuild(lake):
    source = f"memory.default.{lake.schema}"
    lake.sql(f"create table {source} (v) as values 1, 2")
    lake.create("parent", f"select v from {source}", refresh_mode="auto")
    lake.create("child", "select v * 2 as twice from parent")
    lake.sql(f"insert into {source} values 3")
    parent, child = lake.tables.refresh("child")
    assert did(parent) == ("full", 1, 0) and "not an Iceberg table" in parent.reason
    assert did(child) == ("incremental", 1, 0)
    lake.check("child")


def test_upkeep_merges_files_and_a_late_consumer_misses_nothing(lake, monkeypatch):
    lake.tables = lake.open(writes_between_upkeep=3, snapshot_retention="0s")
    lake.sql("create table t (v) as values 1")
    lake.create("parent", "select v from t")
    lake.create("child", "select v * 2 as twice from parent")
    for value in (2, 3):
        lake.sql(f"insert into t values {value}")
        assert lake.refresh("parent").action == "incremental"
    assert lake.sql('select count(*) from "parent$files"') == [(1,)]
    assert lake.sql('select count(*) from "parent$snapshots"') == [(2,)]
    kept = lake.internal_tables()
    monkeypatch.delattr(SnapshotDiff, "of_whole_snapshots")
    assert list(map(did, lake.tables.refresh("child"))) == [("no_change", 0, 0), ("incremental", 2, 0)]
    lake.check("child")
    assert len(kept - lake.internal_tables()) == 2


def test_layout_keys_become_table_properties(lake):
    lake.sql("create table t (at, k, v) as values (timestamp '2024-01-01 10:00:00', 1, 2)")
    lake.create("result", "select * from t", partition_by="at", distribution_key="k")
    lake.sql("comment on table result is 'kept'", "comment on column result.k is 'too'")
    rebuilt = lake.create("result", "select * from t", partition_by="at", distribution_key="k", cluster_by="v")
    ((ddl,),) = lake.sql("show create table result")
    assert rebuilt.action == "full"
    for part in ("partitioning = ARRAY['day(at)','bucket(k, 16)']", "sorted_by = ARRAY['v", "'kept'", "'too'"):
        assert part in ddl
    with pytest.raises(DynamicTableError, match="cannot honour state_ttl"):
        lake.create("result", "select * from t", state_ttl="1 day")
    lake.tables.drop("result")
    assert lake.sql("show tables") == [("t",)] and lake.tables.definition("result") is None
