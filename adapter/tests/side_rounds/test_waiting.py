"""Which side rounds start, and whose turn it is when one ends."""

import pytest

from dynamic_tables.scheduler.eligibility import Eligibility
from dynamic_tables.scheduler.schedule import Schedule
from dynamic_tables.scheduler.waiting import Waiting
from runner.sketch import START, sketch, table

READS = {"quick": [], "a": ["quick"], "b": ["quick"], "under_a": ["a"], "both": ["under_a", "b"]}
GRAPH = sketch({name: {"reads": reads, "target_lag": "1 second"} for name, reads in READS.items()})


def named(text):
    return frozenset(map(table, text.split()))


@pytest.mark.parametrize(
    ("put_off", "waiting", "busy", "started"),
    [
        ("a b under_a", "", "", ["a under_a", "b"]),
        ("a", "quick b", "", ["a"]),
        ("a", "both", "", ["a under_a both"]),
        ("a b", "both", "", ["a b under_a both"]),
        ("a", "both", "b", []),
        ("a", "under_a", "b", ["a under_a"]),
    ],
)
def test_a_side_round_takes_its_waiting_dependents_along_or_waits_until_it_can(put_off, waiting, busy, started):
    tables = Waiting()
    tables.note(named(waiting), named(waiting))
    assert set(tables.side_rounds(named(put_off), named(busy), Eligibility(GRAPH, START))) == set(map(named, started))


def test_a_table_that_waited_goes_before_the_slow_table_that_is_due_again():
    schedule, now = Schedule(), START + 60
    eligibility = Eligibility(GRAPH, now, only=named("a b"))
    schedule.waiting.note(named("b"), named("b"))
    schedule.wait_for_side_round(named("b"), eligibility, now)
    schedule.side_round_ended(named("a"), named(""), now)
    assert [each.members for each in schedule.agenda(eligibility, now).rounds(now)] == [named("quick b")]
