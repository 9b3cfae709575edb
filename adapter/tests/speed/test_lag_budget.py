"""The limits are set so that a few tables are too many, and no timing decides a test."""

import pytest

from dynamic_tables.catalog.progress import Costs
from dynamic_tables.refresh import cost, lag_budget
from dynamic_tables.refresh.cost import CostModel
from support import actions, assert_equals_query, internal_tables, rows

MODELS = {
    "kept": "select k, v from t where v > 0",
    "totals": "select k % 3 as g, sum(v) as total from kept group by all",
    "apart": "select k, max(v) as top from t group by k",
}


@pytest.fixture
def tight_budget(monkeypatch):
    monkeypatch.setattr(cost, "_LIGHT_SECONDS", 1e6)
    monkeypatch.setattr(CostModel, "usual_merge_seconds", property(lambda self: 1e6 * bool(self._costs.merges)))
    monkeypatch.setattr(lag_budget, "_MOST_SECONDS_EACH", 1000)


def build(db, tables, lag="1 minute", **totals_config):
    db.execute("create table t as select range as k, range % 5 as v from range(50)")
    for name, sql in MODELS.items():
        tables.create(name, sql, target_lag=lag, **totals_config if name == "totals" else {})


def change_and_refresh(db, tables):
    db.execute("update t set v = v + 1 where k % 4 = 0")
    results = tables.refresh()
    for name, sql in MODELS.items():
        assert_equals_query(db, name, sql)
    return results


def test_small_tables_are_rebuilt_once_their_merges_outlast_the_lag(db, tables, tight_budget):
    build(db, tables)
    assert set(actions(change_and_refresh(db, tables)).values()) == {"incremental"}
    for _ in range(2):
        results = change_and_refresh(db, tables)
        assert set(actions(results).values()) == {"full"}
        assert all("merging 3 small tables" in r.reason and "target_lag of 1 minute" in r.reason for r in results)
    assert not [name for name in internal_tables(db) if name.startswith("state_")]
    assert set(actions(tables.refresh()).values()) == {"no_change"}


def test_they_merge_again_after_a_lull(db, tables, tight_budget, monkeypatch):
    build(db, tables)
    for _ in range(2):
        change_and_refresh(db, tables)
    monkeypatch.setattr(lag_budget, "_LAGS_UNTIL_IDLE", 0)
    assert set(actions(change_and_refresh(db, tables)).values()) == {"full"}
    assert set(actions(change_and_refresh(db, tables)).values()) == {"incremental"}


def test_a_long_lag_leaves_time_to_merge(db, tables, tight_budget):
    build(db, tables, lag="1 day")
    change_and_refresh(db, tables)
    assert set(actions(change_and_refresh(db, tables)).values()) == {"incremental"}


@pytest.mark.parametrize("config", [{"refresh_mode": "incremental"}, {"immutable_where": "g < 0"}])
def test_a_table_that_must_merge_keeps_its_parents_merging(db, tables, tight_budget, config):
    build(db, tables, **config)
    change_and_refresh(db, tables)
    assert actions(change_and_refresh(db, tables)) == {"kept": "incremental", "totals": "incremental", "apart": "full"}


def test_comments_and_indexes_outlast_such_a_rebuild(db, tables, tight_budget):
    build(db, tables)
    db.execute("comment on table kept is 'a'; comment on column totals.g is 'b'; create index mine on apart (k)")
    change_and_refresh(db, tables)
    assert set(actions(change_and_refresh(db, tables)).values()) == {"full"}
    listings = "select comment from duckdb_tables() union select comment from duckdb_columns()"
    assert {("a",), ("b",)} <= set(rows(db, listings))
    assert rows(db, "select index_name from duckdb_indexes()") == [("mine",)]


def test_a_table_that_proved_slower_to_rebuild_goes_on_merging():
    model = CostModel(Costs())
    model.rebuilt(100, 0.1, bulk=False)
    model.merged(cost.Workload(1, 100, 0.01), 0.03)
    assert model.is_light
    model.rebuilt_for_budget(0.09)
    assert not model.is_light
