"""Chooses rounds, and their times. It touches neither the database nor the clock.

A table is stalest just before a round commits: by then its snapshot is one period and one round old.
So the period is the target lag, less the expected round and a margin.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from dynamic_tables.names import TableName
from dynamic_tables.scheduler.eligibility import Eligibility, Tables
from dynamic_tables.scheduler.round_times import RoundTimes
from dynamic_tables.scheduler.splitting import split
from dynamic_tables.scheduler.waiting import Waiting

_SAFETY = 1.25
# The most that others may add to a round, as a share of the shortest lag.
_SHARE_FOR_OTHERS = 0.2
# For an `upstream` table with no target lag above or below it.
_NOMINAL_LAG = 60.0
_LONGEST_WAIT_SECONDS = 5.0
_HEAD_START_SECONDS = 0.2


@dataclass
class PlannedRound:
    members: Tables
    isolated: Tables
    failing: Tables
    lag: float
    """The shortest of its tables."""
    seconds: float
    due_at: float
    deadline: float
    added_seconds: float = 0.0
    """By tables that could have waited."""
    whole: Tables = frozenset()
    """The members of the round that this is a part of."""


class Schedule:
    def __init__(self, can_isolate: bool = True) -> None:
        self.round_times = RoundTimes()
        self.waiting = Waiting()
        self._can_isolate = can_isolate
        self._checked_at: dict[TableName, float] = {}
        self._resting_until: dict[TableName, float] = {}

    def agenda(self, eligibility: Eligibility, now: float) -> Agenda:
        checked = {}
        for name, record in eligibility.graph.records.items():
            moment = max(record.data_time or 0.0, self._checked_at.get(name, 0.0))
            if not moment and record.definition.cron and not eligibility.graph.own_lag(name):
                moment = self._checked_at[name] = now  # One that was never filled waits for its first time.
            # After the clock is set back, nobody knows how old the data is.
            checked[name] = moment if moment <= now + 1 else 0.0
        isolated = eligibility.graph.isolated if self._can_isolate else frozenset()
        return Agenda(eligibility, self.round_times, checked, self._resting_until, isolated)

    def checked(self, names: Iterable[TableName], moment: float) -> None:
        """Counts from here, also for a table whose data stays older, because a parent is not scheduled."""
        self._checked_at.update(dict.fromkeys(names, moment))

    def postpone(self, names: Iterable[TableName], until: float) -> None:
        self._resting_until.update(dict.fromkeys(names, until))

    def wait_for_side_round(self, names: Iterable[TableName], eligibility: Eligibility, now: float) -> None:
        """For tables that one held up. Nothing tells the runner when another's ends, so they soon try again."""
        for name in names:
            share = (eligibility.allowed_lags[name] or _NOMINAL_LAG) * _SHARE_FOR_OTHERS
            self._resting_until[name] = now + min(share, _LONGEST_WAIT_SECONDS)

    def side_round_ended(self, members: Tables, busy: Tables, now: float) -> None:
        """The tables that have waited go first."""
        if others := self.waiting.tables - members - busy:
            self.postpone(others, 0.0)
            self.postpone(members, now + _HEAD_START_SECONDS)

    def finished(self, done: PlannedRound, eligibility: Eligibility, seconds: float, now: float) -> None:
        """Tables too slow for their own lag are always due. They rest as long as they ran, if that helps others."""
        others = (eligibility.graph.own_lag(name) for name in eligibility.reach if name not in done.members)
        if 2 * seconds > done.lag and any(lag and 2 * seconds > lag for lag in others):
            expected = self.round_times.expected(eligibility.graph)
            slow = {name for name in done.members if expected[name] > done.lag * _SHARE_FOR_OTHERS}
            resting = (name for name in eligibility.reach if name in done.members and slow & eligibility.reach[name])
            self.postpone(resting, now + seconds)


class Agenda:
    """When each table is due, as things stand."""

    def __init__(
        self,
        eligibility: Eligibility,
        round_times: RoundTimes,
        checked: dict[TableName, float],
        resting_until: dict[TableName, float],
        isolated: Tables,
    ) -> None:
        self.eligibility = eligibility
        self._expected, self._overhead = round_times.expected(eligibility.graph), round_times.overhead
        self._sums: dict[Tables, float] = {}
        self._checked, self._resting_until, self._isolated = checked, resting_until, isolated
        self._failing = frozenset(
            name for name, record in eligibility.graph.records.items() if record.progress.failures
        )
        self._lags = {name: eligibility.allowed_lags[name] or _NOMINAL_LAG for name in eligibility.reach}
        self._shortest_lag = min(self._lags.values(), default=0.0)
        self._room = self._shortest_lag * _SHARE_FOR_OTHERS
        self._periods = {lag: self._period(lag) for lag in set(self._lags.values())}
        self._due_at = {name: max(self._due_time(name), resting_until.get(name, 0.0)) for name in eligibility.reach}
        self.next_due = min(self._due_at.values(), default=float("inf"))

    def rounds(self, now: float) -> list[PlannedRound]:
        """To run in this order: the quick ones, which a slow one would make late, then the most urgent slow one."""
        due = [name for name, moment in self._due_at.items() if moment <= now]
        if not due:
            return []
        busy_until = now + self._seconds(self._reach(due))
        # Tables that are halfway there come along, which keeps them in step and their rounds few.
        soon = [
            name
            for name, moment in self._due_at.items()
            if moment <= max(busy_until, now + self._periods[self._lags[name]] / 2)
            if self._resting_until.get(name, 0.0) <= now
            if moment <= now or moment < self._cron_time(name)
        ]
        first, *others = self._grouped(soon)
        quick, slow, room = [first] * (first.due_at <= busy_until), [], self._room
        for each in sorted(others, key=lambda each: each.deadline):
            if each.due_at <= busy_until and each.seconds <= room and not each.isolated:
                quick.append(each)
                room -= each.seconds + self._overhead
            elif each.due_at <= now:
                slow.append(each)
        return [part for each in quick + slow[:1] for part in self._parts(each)]

    def _parts(self, whole: PlannedRound) -> list[PlannedRound]:
        if whole.isolated or whole.failing:
            return [whole]
        parts = split(whole.members, whole.lag, self.eligibility, self._expected, self._overhead, self._checked)
        return [replace(whole, members=part, seconds=self._seconds(part), whole=whole.members) for part in parts]

    def _due_time(self, name: TableName) -> float:
        graph, checked = self.eligibility.graph, self._checked[name]
        if graph.own_lag(name):
            return min(checked + self._periods[self._lags[name]], self._cron_time(name))
        is_behind = any((graph.records[parent].data_time or 0.0) > checked for parent in graph.parents[name])
        return checked if is_behind and graph.is_upstream(name) else self._cron_time(name)

    def _cron_time(self, name: TableName) -> float:
        """A refresh before it does not count for it."""
        cron = self.eligibility.graph.records[name].definition.cron
        return cron.next_after(self._checked[name]) if cron else float("inf")

    def _period(self, lag: float) -> float:
        """Any table with the same lag or a shorter one may go first."""
        ahead = self._seconds(self._reach([name for name, other in self._lags.items() if other <= lag]))
        margin = max(0.1 * lag, min(0.3 * lag, 1.0))
        return max(lag - margin - _SAFETY * (ahead + self._overhead), lag / 4)

    def _grouped(self, names: Collection[TableName]) -> list[PlannedRound]:
        rounds: list[PlannedRound] = []
        reach = self.eligibility.reach
        for name in sorted(names, key=self._precedence):
            members, lag = reach[name], self._lags[name]
            seconds, due_at, deadline = self._seconds(members), self._due_at[name], self._checked[name] + lag
            alone = PlannedRound(
                members, members & self._isolated, members & self._failing, lag, seconds, due_at, deadline
            )
            if not any(self._join(host, alone) for host in rounds):
                rounds.append(alone)
        return rounds

    def _precedence(self, name: TableName) -> tuple[bool, float, float]:
        members = self.eligibility.reach[name]
        return not members.isdisjoint(self._isolated), self._lags[name], self._seconds(members)

    def _join(self, host: PlannedRound, guest: PlannedRound) -> bool:
        """A failure restarts its round, so tables that have been failing share one only with their dependents."""
        joining = frozenset() if guest.members is host.members else guest.members - host.members
        extra = self._seconds(joining)
        same_kind = (host.isolated, bool(host.failing)) == (guest.isolated, bool(guest.failing))
        # Among the tables with the shortest lag, splitting the small ones up would only add overhead.
        added = 0.0 if guest.lag == self._shortest_lag else host.added_seconds + extra
        fits = max(extra, added) <= self._room
        if joining and not (same_kind and fits):
            return False
        host.members = host.members | joining if joining else host.members
        host.seconds, host.added_seconds = host.seconds + extra, added
        host.due_at, host.deadline = min(host.due_at, guest.due_at), min(host.deadline, guest.deadline)
        return True

    def _reach(self, names: Iterable[TableName]) -> Tables:
        return frozenset().union(*{self.eligibility.reach[name] for name in names})

    def _seconds(self, names: Tables) -> float:
        if names not in self._sums:
            self._sums[names] = sum(self._expected[name] for name in names)
        return self._sums[names]
