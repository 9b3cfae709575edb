"""The schedule on a simulated clock, on which a round takes as long as its tables."""

from collections import Counter
from datetime import UTC, datetime

import pytest

from dynamic_tables.names import TableName
from dynamic_tables.reports.status import table_statuses
from dynamic_tables.scheduler.eligibility import Eligibility
from dynamic_tables.scheduler.retries import has_failed_too_often
from dynamic_tables.scheduler.schedule import Schedule
from runner.sketch import START, sketch, table

OVERHEAD, TURN = 0.1, 0.25


class Simulation:
    def __init__(self, tables, seconds):
        self.graph, self.schedule = sketch(tables), Schedule()
        self.now = START
        self.rounds, self.peaks, self.first_at = [], Counter(), {}
        while self.now < START + seconds:
            eligibility = Eligibility(self.graph, self.now)
            agenda = self.schedule.agenda(eligibility, self.now)
            if rounds := agenda.rounds(self.now):
                for chosen in rounds:
                    self._run(chosen, eligibility)
                self.now += TURN
            else:
                self.now = min(agenda.next_due, eligibility.changes_at)
        self.counts = Counter(name for names in self.rounds for name in names)

    def _run(self, chosen, eligibility):
        started, records = self.now, [self.graph.records[name] for name in chosen.members]
        self.now += OVERHEAD + sum(record.progress.seconds for record in records)
        for record in records:
            self.peaks[record.id] = max(self.peaks[record.id], self.now - (record.data_time or started))
            self.first_at.setdefault(record.id, started - START)
            record.data_time, record.progress.failures, record.progress.filled = started, 0, True
        self.rounds.append({record.id for record in records})
        self.schedule.checked(chosen.members, started)
        self.schedule.finished(chosen, eligibility, self.now - started, self.now)


@pytest.mark.parametrize(("lag", "seconds"), [(1, 0.01), (5, 1.5), (60, 20), (3600, 1)])
def test_a_lag_is_met_without_needless_refreshes(lag, seconds):
    run = Simulation({"a": {"target_lag": f"{lag}s", "seconds": seconds}}, 20 * lag)
    assert lag / 2 < run.peaks["a"] <= lag
    assert 19 <= run.counts["a"] <= 60


def test_a_lag_holds_through_every_layer():
    layers = {"a": {"target_lag": "1h"}, "b": {"target_lag": "downstream", "reads": ["a"]}, "c": {"reads": ["b"]}}
    layers = {name: keys | {"seconds": 1} for name, keys in layers.items()}
    run = Simulation(layers | {"d": {"target_lag": "10s", "reads": ["c"]}}, 200)
    assert run.peaks["d"] <= 10
    assert all(names == {"a", "b", "c", "d"} for names in run.rounds)


def ring(lag, width=40):
    """Chains of three tables, each of which also reads its neighbour's first."""
    keys = {"target_lag": lag, "seconds": 0.025}
    reads = {f"a{n}": [] for n in range(width)}
    reads |= {f"b{n}": [f"a{n}", f"a{(n + 1) % width}"] for n in range(width)}
    reads |= {f"c{n}": [f"b{n}"] for n in range(width)}
    return reads, {name: keys | {"reads": parents} for name, parents in reads.items()}


def test_a_round_too_long_for_its_lag_commits_in_parts():
    reads, tables = ring("5s")
    run = Simulation(tables, 100)
    assert len(run.peaks) == 120
    assert max(run.peaks.values()) <= 5  # Whole rounds of 3 seconds would reach 6.
    assert all(set(reads[name]) <= names for names in run.rounds for name in names)


def test_a_round_that_holds_its_lag_stays_whole():
    assert {len(names) for names in Simulation(ring("10s")[1], 100).rounds} == {120}


def test_a_round_stays_whole_if_its_parts_would_repeat_their_ancestors():
    shared = {f"a{n}": {"target_lag": "5s", "seconds": 0.05} for n in range(50)}
    readers = {f"b{n}": {"target_lag": "5s", "reads": list(shared)} for n in range(20)}
    assert {len(names) for names in Simulation(shared | readers, 50).rounds} == {70}


def test_tables_that_nobody_needs_are_left_alone():
    run = Simulation({"a": {"target_lag": "5s"}, "b": {"target_lag": "downstream", "reads": ["a"]}, "c": {}}, 60)
    assert set(run.counts) == {"a"}


def test_upstream_tables_share_their_parents_rounds():
    follower = {"target_lag": "upstream"}
    tables = {"a": {"target_lag": "10s"}, "side": {}, "b": follower | {"reads": ["a", "side"]}}
    run = Simulation(tables | {"c": follower | {"reads": ["b"]}}, 100)
    assert 10 <= len(run.rounds) <= 13
    assert all(names == {"a", "side", "b", "c"} for names in run.rounds)


def test_an_upstream_table_follows_a_manual_refresh_once():
    tables = {"a": {}, "b": {"target_lag": "upstream", "reads": ["a"], "data_time": START - 5}}
    assert Simulation(tables, 1000).counts["b"] == 1


def test_a_slow_table_does_not_make_a_fast_one_late():
    run = Simulation({"fast": {"target_lag": "5s"}, "slow": {"target_lag": "1 min", "seconds": 4}}, 3000)
    assert run.peaks["fast"] <= 5 and run.peaks["slow"] <= 60
    assert {"fast", "slow"} not in run.rounds


def test_several_slow_tables_take_turns_with_a_fast_one():
    slow = {f"slow{n}": {"target_lag": "1 min", "seconds": 3} for n in range(6)}
    run = Simulation({"fast": {"target_lag": "5s"}} | slow, 3000)
    assert run.peaks["fast"] <= 5 and 0 < max(run.peaks[name] for name in slow) <= 60


def test_many_small_tables_with_a_long_lag_do_not_make_a_fast_one_late():
    small = {f"small{n}": {"target_lag": "2 min", "seconds": 0.05} for n in range(200)}
    run = Simulation({"fast": {"target_lag": "5s"}} | small, 360)
    assert run.peaks["fast"] <= 5 and 0 < max(run.peaks[name] for name in small) <= 120


def test_a_table_too_slow_for_its_lag_skips_ticks():
    assert Simulation({"slow": {"target_lag": "1s", "seconds": 10}}, 100).counts["slow"] == 10


def test_such_a_table_leaves_others_half_of_the_time():
    run = Simulation({"slow": {"target_lag": "1s", "seconds": 10}, "fast": {"target_lag": "1s"}}, 200)
    assert 9 <= run.counts["slow"] <= 11 and run.counts["fast"] > 100


def test_tables_with_one_lag_fall_into_step():
    run = Simulation({f"t{n}": {"target_lag": "5s", "data_time": START - n / 10} for n in range(30)}, 100)
    assert [len(names) for names in run.rounds[-10:]] == [30] * 10


def test_a_clock_that_is_set_back_does_not_stall_refreshes():
    assert Simulation({"a": {"target_lag": "5s", "data_time": START + 3600}}, 10).first_at["a"] == 0


def test_nothing_runs_before_refresh_start():
    start = datetime.fromtimestamp(START + 500, UTC)
    late = {"target_lag": "5s", "refresh_start": start, "data_time": None}
    run = Simulation({"a": late, "b": {"target_lag": "5s", "reads": ["a"]}}, 600)
    assert run.first_at == {"a": 500, "b": 500}


def test_a_table_that_is_not_scheduled_is_read_as_it_is():
    off = {"target_lag": "1s", "auto_refresh_enable": False, "reads": ["a"]}
    run = Simulation({"a": {}, "b": off, "c": {"target_lag": "10s", "reads": ["b"]}}, 100)
    assert set(run.counts) == {"c"}


def test_dependents_of_a_suspended_table_wait_and_other_branches_go_on():
    lag = {"target_lag": "5s"}
    tables = {"a": lag, "b": lag | {"reads": ["a"], "progress": {"suspended": True}}, "c": lag | {"reads": ["b"]}}
    assert set(Simulation(tables | {"d": lag | {"reads": ["a"]}}, 60).counts) == {"a", "d"}


@pytest.mark.parametrize(("lag", "failures", "pause"), [("1s", 1, 1), ("1s", 4, 8), ("160s", 2, 20), ("1 day", 1, 60)])
def test_retries_back_off(lag, failures, pause):
    failing = {"target_lag": lag, "data_time": 1.0, "progress": {"failures": failures, "failed_at": START}}
    assert Simulation({"a": failing}, 100).first_at["a"] == pause


@pytest.mark.parametrize("odd", [{"progress": {"failures": 1, "failed_at": 1.0}}, {"computing_resource": "isolated"}])
def test_a_risky_table_has_a_round_of_its_own(odd):
    due = {"target_lag": "5s", "data_time": 1.0}
    graph = sketch({"a": due, "b": due | odd, "c": due, "under_b": due | {"reads": ["b"]}})
    rounds = Schedule().agenda(Eligibility(graph, START), START).rounds(START)
    assert {each.members for each in rounds} == {
        frozenset(map(table, names)) for names in (["a", "c"], ["b", "under_b"])
    }


def test_failing_tables_share_a_round():
    failing = {"target_lag": "5s", "data_time": 1.0, "progress": {"failures": 1, "failed_at": 1.0}}
    graph = sketch({f"t{n}": failing for n in range(50)})
    (only,) = Schedule().agenda(Eligibility(graph, START), START).rounds(START)
    assert only.members == graph.records.keys()


@pytest.mark.parametrize("lag", ["5s", "upstream"])
def test_choosing_rounds_looks_at_each_table_a_few_times(monkeypatch, lag):
    def look_ups(count):
        below = {f"t{n}": {"target_lag": lag, "reads": ["root"], "data_time": 1.0} for n in range(count)}
        graph, seen, hashed = sketch({"root": {"target_lag": "5s", "data_time": 2.0}} | below), [], TableName.__hash__
        with monkeypatch.context() as patch:
            patch.setattr(TableName, "__hash__", lambda name: seen.append(name) or hashed(name))
            assert Schedule().agenda(Eligibility(graph, START), START).rounds(START)
            table_statuses(graph)
        return len(seen)

    assert look_ups(3000) < 11 * look_ups(300)


def test_a_full_disk_suspends_nothing():
    def is_hopeless(failures, error):
        graph = sketch({"a": {"progress": {"failures": failures, "last_error": error}}})
        return has_failed_too_often(graph.records[table("a")].progress)

    assert is_hopeless(5, "Conversion Error") and not is_hopeless(4, "Conversion Error")
    assert not is_hopeless(9, 'IO Error: Could not write file "x": No space left on device')
