"""The runner: sleep until something is due, open the database, refresh, and give it back."""

from __future__ import annotations

import logging
import random
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from dynamic_tables.catalog.graph import reachable
from dynamic_tables.engines.database import Busy, Database, Location
from dynamic_tables.engines.engine import Engine, Lags
from dynamic_tables.errors import DynamicTableError, Interrupted
from dynamic_tables.formatting import counted, duration
from dynamic_tables.names import TableName
from dynamic_tables.refresh.access import read_graph
from dynamic_tables.refresh.operations import store_times, suspend_failing
from dynamic_tables.reports.status import with_times
from dynamic_tables.results import Outcome, RefreshResult
from dynamic_tables.runner.catalog_cache import CatalogCache, Select
from dynamic_tables.runner.idle_detector import IdleDetector
from dynamic_tables.runner.rounds import Rounds
from dynamic_tables.runner.side_rounds import SideRounds, Started
from dynamic_tables.runner.status_publisher import StatusPublisher
from dynamic_tables.runner.timelines import Timelines
from dynamic_tables.scheduler.eligibility import Eligibility
from dynamic_tables.scheduler.retries import to_suspend
from dynamic_tables.scheduler.schedule import Agenda, PlannedRound, Schedule

_log = logging.getLogger("dynamic_tables")
_LONGEST_PAUSE_AFTER_ERROR = 15.0
_PATIENCE_SECONDS = 10.0
_SIDE_ROUND_POLL_SECONDS = 0.1


class Runner:
    def __init__(
        self,
        database: Database,
        location: Location | None = None,
        select: Select | None = None,
        timelines: Timelines | None = None,
        on_refresh: Callable[[RefreshResult], None] | None = None,
        schedule: Schedule | None = None,
    ) -> None:
        """Without a `location`, isolated tables are refreshed in this process."""
        self.publisher = StatusPublisher(database)
        self.stopping = threading.Event()
        self.rounds = Rounds(database, location, self._report_progress)
        self._database, self._timelines, self._on_refresh = database, timelines, on_refresh
        self._can_isolate = location is not None
        self._schedule = schedule or Schedule(self._can_isolate)
        self._idle = IdleDetector(database)
        self._cache = CatalogCache(database, select)
        self._side_rounds = SideRounds()
        self._looked_at = self._reported_at = 0.0
        self._errors = 0

    def lags(self) -> Lags:
        return self._cache.lags

    def run(self) -> None:
        """Until `stopping` is set."""
        pause = 0.0
        while not self.stopping.wait(pause):
            try:
                pause = self.turn()
            except Exception as error:
                pause = self._recover(error)
        self._shut_down()

    def turn(self) -> float:
        """Does what is due, and returns how long to sleep."""
        database, now = self._database, time.time()
        agenda = self._agenda(now)
        if agenda.next_due <= now and (confirmed := self._idle.confirm(agenda.eligibility, now)):
            self._schedule.checked(confirmed, now)
            self._publish()
            agenda = self._agenda(now)
        look_at = self._looked_at + database.poll_seconds
        is_due = agenda.next_due <= now or not self._cache.is_current or self._side_rounds.have_news
        may_have_news = not database.write_detector.is_unwritten() or (self._timelines and self._timelines.is_behind)
        if not is_due and not (may_have_news and look_at <= now):
            self._post_idle()
            wake_at = min(agenda.next_due, agenda.eligibility.changes_at, look_at if look_at > now else float("inf"))
            return min(wake_at - now, _SIDE_ROUND_POLL_SECONDS if self._side_rounds.tables else database.poll_seconds)
        self._looked_at = now
        try:
            self._visit()
        except Busy:
            return self._wait_for_others() if is_due else 0.0
        if self._errors:
            _log.info("The runner works again.")
        self._errors = 0
        self._post_idle(problem=None)
        return database.turn_seconds

    def _visit(self) -> None:
        started = time.monotonic()
        with self._database.open() as engine:
            self._catch_up(engine)
            self._end_side_rounds(engine)
            now = time.time()
            agenda = self._agenda(now)
            rounds = agenda.rounds(now)
            here = [chosen for chosen in rounds if not chosen.isolated]
            refreshing = sum(self._refresh_here(engine, chosen, agenda.eligibility) for chosen in here)
            if here:
                self._schedule.round_times.learn_overhead((time.monotonic() - started - refreshing) / len(here))
            self._after_rounds(engine)
        for chosen in rounds:
            if chosen.isolated and self._may_start(chosen):
                self._refresh_isolated(chosen, agenda.eligibility)

    def _catch_up(self, engine: Engine) -> None:
        """Brings the catalog up to date with us, and us with the catalog."""
        if self.publisher.inherited:
            self._idle.times = self.publisher.inherited.confirmed_times(read_graph(engine))
            self.publisher.inherited = None
        has_times = bool(self._idle.times)
        store_times(engine, self._idle.times)
        self._idle.times = {}
        if has_times or not self._cache.is_current:
            self._read(engine)
            self._publish()
            if self._timelines:
                self._timelines.read_history(engine, self._cache.graph)

    def _refresh_here(self, engine: Engine, chosen: PlannedRound, eligibility: Eligibility) -> float:
        """Returns the time that the tables themselves took."""
        if not self._may_start(chosen):
            return 0.0
        started = self._announce(chosen)
        outcome = self.rounds.run_here(engine, chosen, eligibility, self._side_rounds.tables)
        self._read(engine)
        self._finish(outcome, chosen, eligibility, started)
        self._start_side_rounds(engine, outcome.put_off)
        return sum(result.seconds for result in outcome.results)

    def _start_side_rounds(self, engine: Engine, put_off: list[TableName]) -> None:
        eligibility = self._cache.eligibility(time.time())
        for members in self._schedule.waiting.side_rounds(put_off, self._side_rounds.tables, eligibility):
            side = Started(members, time.time(), self._database.write_detector.outside_writes)
            self._side_rounds.start(side, partial(self.rounds.run_slow, engine, members, eligibility))
        self._schedule.postpone(self._side_rounds.tables, float("inf"))

    def _end_side_rounds(self, engine: Engine) -> None:
        if ended := self._side_rounds.ended():
            self._schedule.postpone((name for side, _ in ended for name in side.members), 0.0)
            self._read(engine)
        for side, future in ended:
            self._record_outcome(outcome := future.result(), side, self._cache.eligibility(time.time()))
            if outcome.results or outcome.errors:
                self._schedule.side_round_ended(side.members, self._side_rounds.tables, time.time())

    def _refresh_isolated(self, chosen: PlannedRound, eligibility: Eligibility) -> None:
        started = self._announce(chosen)
        outcome = self.rounds.run_isolated(chosen, eligibility)
        self._cache.invalidate()
        spare = time.time() - started - sum(result.seconds for result in outcome.results)
        self._schedule.round_times.learn_start_up(chosen.isolated, spare)
        self._finish(outcome, chosen, eligibility, started)
        with self._database.open() as engine:
            self._catch_up(engine)
            self._after_rounds(engine)

    def _may_start(self, chosen: PlannedRound) -> bool:
        """An ancestor that it shares with an earlier round may have just failed, and has its pause first."""
        return not self.stopping.is_set() and chosen.members.isdisjoint(self._cache.eligibility(time.time()).held)

    def _announce(self, chosen: PlannedRound) -> float:
        self._reported_at = time.time()
        self.publisher.post(activity=f"refreshing {counted(len(chosen.members), 'table')}")
        return self._reported_at

    def _post_idle(self, **changes: None) -> None:
        """The side rounds say for themselves what they are doing."""
        self.publisher.post(**changes, **({} if self._side_rounds.tables else {"activity": "idle"}))

    def _finish(self, outcome: Outcome, chosen: PlannedRound, eligibility: Eligibility, started: float) -> None:
        now, writes = time.time(), self._database.write_detector.outside_writes
        self._record_outcome(outcome, Started(chosen.members, started, writes), eligibility)
        self._schedule.finished(chosen, eligibility, now - started, now)

    def _record_outcome(self, outcome: Outcome, round_: Started, eligibility: Eligibility) -> None:
        graph, now, started = self._cache.graph, time.time(), round_.at
        # A side round also refreshes the ancestors of its tables.
        members = reachable(round_.members & graph.records.keys(), graph.parents)
        names = {(name.database, str(name)): name for name in members}

        def by_name(results: Iterable[RefreshResult]) -> dict[TableName, RefreshResult]:
            return {names[key]: result for result in results if (key := (result.database, result.table)) in names}

        done, failed = by_name(outcome.results), by_name(replace(each, started_at=started) for each in outcome.failed)
        self._schedule.round_times.learn(done.items())
        self._schedule.checked(done, max([started, *(graph.records[name].data_time or 0.0 for name in done)]))
        held_up = round_.members.intersection(eligibility.reach) - done.keys() - failed.keys()
        self._schedule.waiting.note(round_.members, held_up)
        if not failed:
            self._schedule.wait_for_side_round(held_up, eligibility, now)
        self._idle.refreshed(graph, done, now, round_.writes_seen)
        if self._timelines:
            self._timelines.add(done | failed, graph)
        self._publish()
        for error in outcome.failures.values():
            _log.error(error)
        if self._on_refresh:
            try:
                for result in [*outcome.results, *failed.values()]:
                    self._on_refresh(result)
            except Exception:
                _log.exception("The on_refresh callback failed.")

    def _after_rounds(self, engine: Engine) -> None:
        records = self._cache.graph.records
        if hopeless := to_suspend(self._cache.graph):
            for name in hopeless:
                if suspend_failing(engine, name, count := records[name].progress.failures):
                    _log.error(
                        f"{name} failed {count} times in a row, and is suspended until `resume` or a new deploy."
                    )
            self._read(engine)
            self._publish()
        if self._timelines:
            self._timelines.read_plans(engine, self._cache.graph)

    def _read(self, engine: Engine) -> None:
        known = self._cache.graph.isolated
        self._cache.read(engine)
        self._idle.watch(engine, self._cache.graph)
        for name in () if self._can_isolate else self._cache.graph.isolated - known:
            _log.warning(
                f"{name} is isolated, but this runner keeps the database open: it is refreshed in this process."
            )

    def _agenda(self, now: float) -> Agenda:
        return self._schedule.agenda(self._cache.eligibility(now), now)

    def _publish(self) -> None:
        tables = with_times(self._cache.statuses, self._idle.times)
        if self._timelines:
            self._timelines.sample(tables, time.time())
        self.publisher.post(tables=tables)
        self.publisher.selected, self.publisher.has_read_catalog = self._cache.selected, True

    def _report_progress(self, table: TableName, place: int, since: float) -> None:
        now = time.time()
        self.publisher.post(activity=f"refreshing {table}", activity_since=since)
        if now - self._reported_at > _PATIENCE_SECONDS:
            self._reported_at = now
            _log.info(f"Refreshing {table} for {duration(now - since)}; {place - 1} done before it.")

    def _wait_for_others(self) -> float:
        """At first it looks often, to get in between the writes of a loader that is seldom out of the file."""
        self.publisher.post(activity="waiting for the database")
        since = self.publisher.status.activity_since
        if time.time() - since < _PATIENCE_SECONDS:
            return random.uniform(0.01, 0.04)
        if self._reported_at < since:
            self._reported_at = time.time()
            _log.warning(f"Another process holds {self._database.label}. Refreshes wait until it lets go.")
        return random.uniform(0.1, 0.3)

    def _recover(self, error: Exception) -> float:
        """Nothing ends the runner: a disk may get room again, and a server may come back."""
        if isinstance(error, Interrupted) and self.stopping.is_set():
            return 0.0
        self._errors += 1
        self._cache.invalidate()
        pause = min(2.0 ** min(self._errors - 1, 10), _LONGEST_PAUSE_AFTER_ERROR)
        is_known = isinstance(error, DynamicTableError)
        problem = str(error) if is_known else f"{type(error).__name__}: {error}"
        _log.error(f"The runner cannot go on, and tries again in {duration(pause)}: {problem}", exc_info=not is_known)
        self.publisher.post(activity="retrying", problem=problem)
        return pause

    def _shut_down(self) -> None:
        """The status file stays if it knows more than the catalog could be told."""
        self._side_rounds.close()
        with suppress(DynamicTableError):
            if self._idle.times or self._side_rounds.have_news:
                with self._database.open() as engine:
                    store_times(engine, self._idle.times)
                    with suppress(Interrupted):
                        self._end_side_rounds(engine)
            if self.publisher.file:
                self.publisher.file.remove()
