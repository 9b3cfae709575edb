import pytest

from dynamic_tables.catalog.progress import Costs
from dynamic_tables.refresh import cost
from dynamic_tables.refresh.cost import CostModel, Workload
from support import actions

ROWS = 10_000_000


def change(share, rows=ROWS):
    return Workload(int(rows * share), rows, share)


@pytest.fixture
def model():
    """Of a table that took ten seconds to build."""
    model = CostModel(Costs())
    model.rebuilt(ROWS, 10.0, bulk=False)
    return model


def test_without_history_it_goes_by_the_share_that_changed(model):
    assert [model.estimate(change(share)).favours_rebuild for share in (0.001, 0.1, 0.3, 1)] == [
        False,
        False,
        True,
        True,
    ]


def test_the_fixed_cost_of_a_tiny_change_is_not_multiplied(model):
    model.merged(change(0.000001), 0.1)
    assert not model.estimate(change(0.02)).favours_rebuild


def test_history_overrules_the_assumption_both_ways(model):
    model.merged(change(0.02), 15.0)
    assert (model.estimate(change(0.02)).favours_rebuild, model.estimate(change(0.001)).favours_rebuild) == (
        True,
        False,
    )
    for _ in range(2):
        model.merged(change(0.02), 0.2)
    assert not model.estimate(change(0.02)).favours_rebuild


def test_one_slow_merge_does_not_cause_rebuilds_for_ever(model):
    model.merged(change(0.02), 15.0)
    rebuilds = 0
    while model.estimate(change(0.02)).favours_rebuild and rebuilds < 100:
        model.avoided(change(0.02), 10.0)
        rebuilds += 1
    assert rebuilds == 8


def test_a_rebuild_gets_dearer_as_the_sources_grow(model):
    assert model.estimate(change(1, rows=3 * ROWS)).rebuild_seconds == 30


@pytest.mark.parametrize(
    ("rebuild", "merges", "is_rebuilt"),
    [
        (0.001, [(1, 0.5)], False),
        (0.5, [(1, 2.4)], True),
        (6.6, [], True),
        (0.2, [], False),
        (0.01, [(0.01, 0.05)], False),
    ],
)
def test_a_small_table_that_changes_whole_is_merged_only_if_that_is_quick(rebuild, merges, is_rebuilt):
    model = CostModel(Costs())
    model.rebuilt(100, rebuild, bulk=False)
    for share, seconds in merges:
        model.merged(change(share, rows=100), seconds)
    estimate = model.estimate(change(1, rows=100))
    assert estimate.favours_rebuild == is_rebuilt == (estimate.merge_seconds >= 1)


def test_a_clock_in_every_row_is_a_change_to_every_row(db, tables, monkeypatch):
    monkeypatch.setattr(cost, "_NEGLIGIBLE_SECONDS", 0)
    db.execute("create table t as select range as k from range(20000)")
    tables.create("stamped", "select k, now() as loaded_at from t")
    tables.create("stamped_total", "select sum(k) as total, now() as loaded_at from t")
    assert actions(tables.refresh()) == {"stamped": "full", "stamped_total": "incremental"}
