"""The choice of action, as a table. Facts that a case does not name are those of a healthy `auto` table at rest."""

import pytest

from dynamic_tables.engines.feed import Unknown
from dynamic_tables.refresh.cost import Estimate, Workload
from dynamic_tables.refresh.decide import Facts, Forced, Merge, NoChange, Rebuild, decide

CHANGED = {"changed_rows": {"main.orders": 1200}}
DEAR = Estimate(Workload(50_000, 1_000_000, 0.05), merge_seconds=9, rebuild_seconds=2)
MOST = Estimate(Workload(900_000, 1_000_000, 0.9), merge_seconds=9, rebuild_seconds=2)
CHEAP = Estimate(Workload(50_000, 1_000_000, 0.05), merge_seconds=1, rebuild_seconds=2)
CHEAPER = "a rebuild is cheaper: estimated 9.000 s from the changes, 2.000 s to rebuild"
RELOADED = {"unknown": (Unknown("reloaded", bulk=True),)}
MUST_MERGE = {"refresh_mode": "incremental"}


def rebuild(reason, **unusual):
    usual = {"keeps_state": True, "diff": "unless most rows changed", "keeps_definition": True, "bulk": False}
    return Rebuild(reason, **usual | unusual)


CASES = {
    "at rest": ({}, NoChange()),
    "at rest without state": ({"has_state": False}, NoChange()),
    "at rest in a full mode": ({"plan_mode": "full", "refresh_mode": "full"}, NoChange()),
    "at rest in a round that is short of time": ({"over_budget": "no time"}, NoChange()),
    "a cheap change": (
        CHANGED | {"estimate": CHEAP},
        Merge("1,200 changed rows in main.orders; estimated 1.000 s from the changes, 2.000 s to rebuild", 1),
    ),
    "a dear change": (CHANGED | {"estimate": DEAR}, rebuild(CHEAPER, chosen_by="estimate", estimated_seconds=2)),
    "a dear change that must merge": (
        CHANGED | MUST_MERGE | {"estimate": DEAR},
        Merge("1,200 changed rows in main.orders", 9),
    ),
    "most rows changed": (
        CHANGED | {"estimate": MOST},
        rebuild(CHEAPER, diff="never", bulk=True, chosen_by="estimate", estimated_seconds=2),
    ),
    "the clock": (MUST_MERGE | {"clock_moved": True}, Merge("the clock moved", 0)),
    "an untracked part": (
        MUST_MERGE | {"plan_mode": "partial", "plan_reasons": ("random()",), "reads_untracked": True},
        Merge("recomputed one part: random()", 0),
    ),
    "a change without state": (CHANGED | {"has_state": False}, rebuild("it had no state yet")),
    "must merge, and has no state": (MUST_MERGE | {"has_state": False}, rebuild("it had no state yet")),
    "a full plan": (CHANGED | {"plan_mode": "full", "plan_reasons": ("a", "b")}, rebuild("a; b", keeps_state=False)),
    "refresh_mode full": (CHANGED | {"refresh_mode": "full"}, rebuild("refresh_mode is full", keeps_state=False)),
    "an unknown change": ({"unknown": (Unknown("expired"),)}, rebuild("expired")),
    "a bulk change": (RELOADED, rebuild("reloaded", diff="never", bulk=True)),
    "a second bulk change": (
        RELOADED | {"was_bulk": True},
        rebuild("reloaded", diff="never", bulk=True, keeps_state=False),
    ),
    "a second bulk change that must merge next time": (
        RELOADED | MUST_MERGE | {"was_bulk": True},
        rebuild("reloaded", diff="never", bulk=True),
    ),
    "a bulk change above a consumer that must merge": (
        RELOADED | {"has_incremental_consumer": True},
        rebuild("reloaded", diff="always", bulk=True),
    ),
    "no time to merge": (
        CHANGED | {"over_budget": "no time", "estimate": CHEAP},
        rebuild("no time", keeps_state=False, diff="never", bulk=True, chosen_by="lag budget", estimated_seconds=2),
    ),
    "new SQL": ({"pending": "new SQL"}, rebuild("new SQL", keeps_definition=False)),
    "new columns": (
        {"pending": "new SQL", "has_same_columns": False, "has_incremental_consumer": True},
        rebuild("new SQL", diff="never", keeps_definition=False),
    ),
    "damage": (CHANGED | {"damage": "altered"}, rebuild("altered", diff="never", keeps_definition=False)),
    "new config over frozen rows": (
        {"pending": "new", "freezes_rows": True},
        rebuild("new", keeps_definition=False, frozen_rows="stay"),
    ),
    "new SQL over frozen rows": (
        {"pending": "new", "freezes_rows": True, "is_as_built": False},
        rebuild("new", keeps_definition=False, frozen_rows="carried over"),
    ),
    "no more freezing": (
        {"pending": "new", "froze_rows": True},
        rebuild("new", keeps_definition=False, frozen_rows="carried over"),
    ),
    "asked for": ({"forced": Forced("asked")}, rebuild("asked")),
    "asked for comes first": (
        {"forced": Forced("asked"), "pending": "new SQL"},
        rebuild("asked", keeps_definition=False),
    ),
    "after drift": ({"forced": Forced("drift", trusted=False)}, rebuild("drift", diff="never", keeps_definition=False)),
    "after the plan failed": ({"forced": Forced("failed", as_written=True)}, rebuild("failed", keeps_state=False)),
}


@pytest.mark.parametrize(("facts", "decision"), CASES.values(), ids=CASES)
def test_decide(facts, decision):
    assert decide(Facts(**facts)) == decision
