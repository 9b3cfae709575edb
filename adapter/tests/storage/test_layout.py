import pytest

from dynamic_tables import DynamicTableError
from support import actions, assert_equals_query, rows

SUMS = "select k, sum(v) as s from t group by k"


def test_clustering_is_derived_or_set(db, tables):
    db.execute("create table t as select hash(i) % 1000 as k, i as v from range(3000) r(i)")
    tables.create("sums", SUMS)
    assert tables.explain("sums").cluster_by == ("k",)
    assert rows(db, "from sums") == rows(db, "from sums order by k")
    assert actions(tables.create("sums", SUMS, cluster_by=["S", "k"])) == {"sums": "no_change"}
    assert "clustered by s, k" in str(tables.explain("sums"))
    assert rows(db, "from sums") == rows(db, "from sums order by s, k")


def test_indexes_follow_the_config_and_a_unique_one_is_enforced(db, tables):
    def indexes():
        return rows(db, "select is_unique from duckdb_indexes() where table_name = 'copy'")

    db.execute("create table t as select 1 as k, 1 as v")
    tables.create("copy", "from t", indexes=[{"columns": ["k"], "unique": True}])
    db.execute("update t set v = 2")
    assert actions(tables.refresh()) == {"copy": "incremental"}
    tables.refresh(full=True)
    assert indexes() == [(True,)]
    db.execute("insert into t values (1, 3)")
    with pytest.raises(DynamicTableError, match="main.copy: its unique index .* twice"):
        tables.refresh()
    assert rows(db, "from copy") == [(1, 2)]
    tables.create("copy", "from t")
    assert indexes() == []
    assert_equals_query(db, "copy", "from t")


def test_churned_tables_and_state_are_compacted(db, tables):
    db.execute("create table t as select i as k, 0 as v from range(15000) r(i)")
    tables.create("sums", SUMS, refresh_mode="incremental")
    for _ in range(6):
        db.execute("update t set v = v + 1")
        assert actions(tables.refresh()) == {"sums": "incremental"}
    slots = rows(db, "select estimated_size from duckdb_tables() where table_name = 'sums' or table_name like 'state%'")
    assert max(slots) <= (45000,)
    assert_equals_query(db, "sums", SUMS)
