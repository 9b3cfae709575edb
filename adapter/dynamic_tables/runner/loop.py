"""The runner: sleep until something is due, open the database, refresh, and give it back."""

from __future__ import annotations

import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from dynamic_tables.api import DynamicTables
from dynamic_tables.errors import DynamicTableError, Interrupted
from dynamic_tables.names import TableName
from dynamic_tables.results import Outcome, RefreshResult
from dynamic_tables.runner.board import Board
from dynamic_tables.runner.database import Busy, Database
from dynamic_tables.runner.graph import Graph
from dynamic_tables.runner.journal import Journal
from dynamic_tables.runner.location import Location
from dynamic_tables.runner.lookout import Lookout, Select
from dynamic_tables.runner.notice import store_times
from dynamic_tables.runner.quiet import Quiet
from dynamic_tables.runner.retries import has_failed_too_often
from dynamic_tables.runner.rounds import Rounds
from dynamic_tables.runner.schedule import Agenda, Round, Schedule
from dynamic_tables.runner.scope import Scope
from dynamic_tables.runner.standing import with_times
from dynamic_tables.runner.wording import counted, duration

_log = logging.getLogger("dynamic_tables")
_LONGEST_PAUSE_AFTER_ERROR = 15.0
_PATIENCE_SECONDS = 10.0


class Runner:
    def __init__(
        self,
        database: Database,
        location: Location | None = None,
        select: Select | None = None,
        journal: Journal | None = None,
        on_refresh: Callable[[RefreshResult], None] | None = None,
        schedule: Schedule | None = None,
    ) -> None:
        """Without a `location`, isolated tables are refreshed in this process."""
        self.board = Board(database)
        self.stopping = threading.Event()
        self.rounds = Rounds(database, location, self._report_progress)
        self._database, self._journal, self._on_refresh = database, journal, on_refresh
        self._can_isolate = location is not None
        self._schedule = schedule or Schedule(self._can_isolate)
        self._quiet = Quiet(database)
        self._lookout = Lookout(database, select)
        self._looked_at = self._reported_at = 0.0
        self._errors = 0

    def run(self) -> None:
        """Until `stopping` is set."""
        pause = 0.0
        while not self.stopping.wait(pause):
            try:
                pause = self.turn()
            except Exception as error:
                pause = self._recover(error)
        self._sign_off()

    def turn(self) -> float:
        """Does what is due, and returns how long to sleep."""
        database, now = self._database, time.time()
        agenda = self._agenda(now)
        if agenda.next_due <= now and (confirmed := self._quiet.confirm(agenda.scope, now)):
            self._schedule.checked(confirmed, now)
            self._publish()
            agenda = self._agenda(now)
        look_at = self._looked_at + database.poll_seconds
        is_due = agenda.next_due <= now or not self._lookout.is_current
        may_have_news = not database.is_still() or (self._journal and self._journal.is_behind)
        if not is_due and not (may_have_news and look_at <= now):
            self.board.post(activity="idle")
            wake_at = min(agenda.next_due, agenda.scope.changes_at, look_at if look_at > now else float("inf"))
            return min(wake_at - now, database.poll_seconds)
        self._looked_at = now
        try:
            self._visit()
        except Busy:
            return self._wait_for_others() if is_due else 0.0
        if self._errors:
            _log.info("The runner works again.")
        self._errors = 0
        self.board.post(activity="idle", problem=None)
        return database.turn_seconds

    def _visit(self) -> None:
        started = time.monotonic()
        with self._database.open() as tables:
            self._catch_up(tables)
            now = time.time()
            agenda = self._agenda(now)
            rounds = agenda.rounds(now)
            here = [chosen for chosen in rounds if not chosen.isolated]
            refreshing = sum(self._refresh_here(tables, chosen, agenda.scope) for chosen in here)
            if here:
                self._schedule.costs.learn_overhead((time.monotonic() - started - refreshing) / len(here))
            self._tidy(tables)
        for chosen in rounds:
            if chosen.isolated and self._may_start(chosen):
                self._refresh_isolated(chosen, agenda.scope)

    def _catch_up(self, tables: DynamicTables) -> None:
        """Brings the catalog up to date with us, and us with the catalog."""
        if self.board.inherited:
            self._quiet.times = self.board.inherited.confirmed_times(Graph.read(tables, state_bytes={}))
            self.board.inherited = None
        has_times = bool(self._quiet.times)
        store_times(tables, self._quiet.times)
        self._quiet.times = {}
        if has_times or not self._lookout.is_current:
            self._read(tables)
            self._publish()
            if self._journal:
                self._journal.read_history(tables, self._lookout.graph)

    def _refresh_here(self, tables: DynamicTables, chosen: Round, scope: Scope) -> float:
        """Returns the time that the tables themselves took."""
        if not self._may_start(chosen):
            return 0.0
        started = self._announce(chosen)
        outcome = self.rounds.run_here(tables, chosen, scope)
        self._read(tables)
        self._digest(outcome, chosen, scope, started)
        return sum(result.seconds for result in outcome.results)

    def _refresh_isolated(self, chosen: Round, scope: Scope) -> None:
        started = self._announce(chosen)
        outcome = self.rounds.run_isolated(chosen, scope)
        self._lookout.doubt()
        spare = time.time() - started - sum(result.seconds for result in outcome.results)
        self._schedule.costs.learn_start_up(chosen.isolated, spare)
        self._digest(outcome, chosen, scope, started)
        with self._database.open() as tables:
            self._catch_up(tables)
            self._tidy(tables)

    def _may_start(self, chosen: Round) -> bool:
        """An ancestor that it shares with an earlier round may have just failed, and has its pause first."""
        return not self.stopping.is_set() and chosen.members.isdisjoint(self._lookout.scope(time.time()).held)

    def _announce(self, chosen: Round) -> float:
        self._reported_at = time.time()
        self.board.post(activity=f"refreshing {counted(len(chosen.members), 'table')}")
        return self._reported_at

    def _digest(self, outcome: Outcome, chosen: Round, scope: Scope, started: float) -> None:
        graph, now = self._lookout.graph, time.time()
        names = {str(name): name for name in chosen.members if name in graph.records}
        done = {names[result.table]: result for result in outcome.results if result.table in names}
        failed = {
            names[table]: RefreshResult(table, "failed", error, started_at=started, error=error)
            for table, error in outcome.failures.items()
            if table in names
        }
        self._schedule.costs.learn(done.items())
        self._schedule.checked(done, max([started, *(graph.records[name].data_time or 0.0 for name in done)]))
        self._schedule.finished(chosen, scope, now - started, now)
        self._quiet.refreshed(graph, done, now)
        if self._journal:
            self._journal.add(done | failed, graph)
        self._publish()
        for error in outcome.failures.values():
            _log.error(error)
        if self._on_refresh:
            try:
                for result in [*outcome.results, *failed.values()]:
                    self._on_refresh(result)
            except Exception:
                _log.exception("The on_refresh callback failed.")

    def _tidy(self, tables: DynamicTables) -> None:
        records = self._lookout.graph.records
        if hopeless := [name for name, record in records.items() if has_failed_too_often(record.progress)]:
            tables.suspend(*hopeless)
            for name in hopeless:
                failures = records[name].progress.failures
                _log.error(f"{name} failed {failures} times in a row, and is suspended until `resume` or a new deploy.")
            self._read(tables)
            self._publish()
        if self._journal:
            self._journal.read_plans(tables, self._lookout.graph)

    def _read(self, tables: DynamicTables) -> None:
        known = self._lookout.graph.isolated
        self._lookout.read(tables)
        for name in () if self._can_isolate else self._lookout.graph.isolated - known:
            _log.warning(f"{name} is isolated, but an embedded runner cannot hand over the database: it runs here.")

    def _agenda(self, now: float) -> Agenda:
        return self._schedule.agenda(self._lookout.scope(now), now)

    def _publish(self) -> None:
        tables = with_times(self._lookout.standings, self._quiet.times)
        if self._journal:
            self._journal.sample(tables, time.time())
        self.board.post(tables=tables)

    def _report_progress(self, table: TableName, place: int, since: float) -> None:
        now = time.time()
        self.board.post(activity=f"refreshing {table}", activity_since=since)
        if now - self._reported_at > _PATIENCE_SECONDS:
            self._reported_at = now
            _log.info(f"Refreshing {table} for {duration(now - since)}; {place - 1} done before it.")

    def _wait_for_others(self) -> float:
        """At first it looks often, to get in between the writes of a loader that is seldom out of the file."""
        self.board.post(activity="waiting for the database")
        since = self.board.notice.activity_since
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
        self._lookout.doubt()
        pause = min(2.0 ** min(self._errors - 1, 10), _LONGEST_PAUSE_AFTER_ERROR)
        is_known = isinstance(error, DynamicTableError)
        problem = str(error) if is_known else f"{type(error).__name__}: {error}"
        _log.error(f"The runner cannot go on, and tries again in {duration(pause)}: {problem}", exc_info=not is_known)
        self.board.post(activity="retrying", problem=problem)
        return pause

    def _sign_off(self) -> None:
        """The notice stays if it knows more than the catalog could be told."""
        with suppress(DynamicTableError):
            if self._quiet.times:
                with self._database.open() as tables:
                    store_times(tables, self._quiet.times)
            if self.board.file:
                self.board.file.remove()
