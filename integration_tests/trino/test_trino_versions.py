"""What a later Trino, or a stricter one, does differently. Statements are rewritten to stand in for it."""

import re

import pytest

from dynamic_tables.engines.trino import snapshots
from dynamic_tables.engines.trino.capture import SnapshotDiff
from dynamic_tables.engines.trino.client import Client
from dynamic_tables.engines.trino.publication import Publication
from dynamic_tables.names import TableName

FILES = r'"iceberg"\."\w+"\."t\$files"'
FAILING = "(SELECT no_such_column)"


@pytest.fixture
def rewrite(monkeypatch):
    def install(pattern, replacement, run=Client.run):
        def rewritten(client, sql, *more, **options):
            return run(client, re.sub(pattern, replacement, sql), *more, **options)

        monkeypatch.setattr(Client, "run", rewritten)

    return install


@pytest.fixture
def large(lake):
    lake.tables = lake.open(large_rows=1)
    lake.sql("create table t as select id from unnest(sequence(0, 9)) as s(id)")
    return lake


@pytest.mark.parametrize(
    "bounds",
    [', cast(row(cast(lower_bounds[1] as bigint)) as row("1" bigint)) as lower_bounds', ""],
    ids=["row", "none"],
)
def test_files_are_listed_whatever_the_shape_of_their_bounds(large, rewrite, monkeypatch, bounds):
    rewrite(FILES, rf"(select content, file_path, record_count {bounds} from \g<0>)")
    monkeypatch.delattr(SnapshotDiff, "of_whole_snapshots")
    large.create("result", "select id from t")
    large.sql("delete from t where id = 3")
    assert large.refresh("result").action == "incremental"


def test_metadata_that_cannot_be_read_costs_time_and_no_rows(large, rewrite, caplog):
    large.create("parent", "select id from t")
    large.create("child", "select id * 2 as twice from parent")
    for failing, action, reason in [
        (r'"\$path"', "full", "could not be read"),
        (FILES, "incremental", "changed row"),
        (FILES.replace("files", "snapshots"), "full", "has no snapshots that could be read"),
    ]:
        rewrite(failing, FAILING)
        large.sql("delete from t where id = (select max(id) from t)")
        parent, child = large.tables.refresh("child")
        assert (parent.action, parent.rows_deleted, child.action) == (action, 1, "incremental")
        assert reason in parent.reason
    large.check("child")
    assert "its files could not be listed" in caplog.text


def test_a_write_that_lands_just_before_our_merge_causes_a_rebuild(lake, monkeypatch):
    lake.sql("create table t (v) as values 1")
    lake.create("result", "select v from t")
    lake.sql("insert into t values 2")

    def guard(publication, table):
        lake.sql("insert into result values 99")
        return "TRUE"

    monkeypatch.setattr(Publication, "guard", guard)
    assert lake.refresh("result").action == "full"


def test_state_that_cannot_be_rolled_back_is_rebuilt(lake, monkeypatch):
    lake.sql("create table t (k, v) as values (1, 1)")
    lake.create("result", "select k, sum(v) as total from t group by k")
    table_id = TableName("iceberg", lake.schema, "result").identifier("iceberg")
    (state,) = (name for name in lake.internal_tables() if name.startswith(f"state_{table_id}_"))
    lake.sql(f"delete from _dynamic_tables.{state}")
    monkeypatch.setattr(snapshots, "roll_back", lambda client, *_: client.run("CALL system.gone()"))
    result = lake.refresh("result")
    assert result.action == "full" and "could not be rolled back" in result.reason
