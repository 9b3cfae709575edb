"""A round: some tables of one database and their ancestors, refreshed from one snapshot."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from dynamic_tables.catalog.graph import Graph
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.claims import Claimed, Claims
from dynamic_tables.engines.engine import Engine
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import (
    ConfigError,
    Drift,
    DynamicTableError,
    EngineError,
    Interrupted,
    PlanningAborted,
    StartAgain,
)
from dynamic_tables.formatting import counted
from dynamic_tables.names import TableName
from dynamic_tables.plan.plan import Plan
from dynamic_tables.refresh.access import Transaction
from dynamic_tables.refresh.checks import check_storage
from dynamic_tables.refresh.data_tests import DataTests, tested_tables
from dynamic_tables.refresh.decide import Forced
from dynamic_tables.refresh.execute import Stage, TableRefresh
from dynamic_tables.refresh.lag_budget import over_budget
from dynamic_tables.refresh.planning import current_plan
from dynamic_tables.refresh.request import Request, Task
from dynamic_tables.refresh.setbacks import AtomicRoundFailed, Setbacks
from dynamic_tables.refresh.slow_tables import TooSlow
from dynamic_tables.refresh.successes import Successes
from dynamic_tables.refresh.triage import Triage
from dynamic_tables.refresh.written import Note
from dynamic_tables.results import Outcome, RefreshResult

OnStart = Callable[[TableName], None]


ORDINARY = Task()


@dataclass(frozen=True)
class Job:
    """What the attempts at one round have in common."""

    engine: Engine
    claims: Claims
    request: Request
    setbacks: Setbacks
    on_start: OnStart | None


class Round(Transaction):
    """One attempt."""

    def __init__(self, job: Job, session: Session, is_beside: bool = False) -> None:
        super().__init__(job.engine, session, job.claims, is_beside)
        self._request, self._setbacks, self._on_start = job.request, job.setbacks, job.on_start
        self._claims = job.claims
        self._triage = (
            Triage(self, set(), None)
            if is_beside or job.setbacks.keeps_lock
            else Triage(self, job.setbacks.slow, job.engine.runner_lags())
        )
        self.put_off = self._triage.put_off
        self.successes = Successes(self.catalog, job.request)
        self._asked: set[TableName] = set()
        self._over_budget: dict[TableName, str] = {}
        self._outcome = Outcome()
        self._blockers: dict[TableName, TableName | None] = {}
        self._path: list[TableName] = []

    def refresh_requested(self, task: Task = ORDINARY) -> None:
        catalog, request = self.catalog, self._request
        if request.tables is None and self._setbacks.order.keys() != catalog.tables.keys():
            self._setbacks.order = dict.fromkeys(Graph(catalog.tables.values()).records)
        names: Collection[TableName] = self._setbacks.order if request.tables is None else request.tables
        # What an earlier attempt got through comes last, or each failure would have it done again.
        names = sorted(names, key=self._setbacks.visited.__contains__)
        asked = [catalog.get(name) for name in names]
        self._asked = set(names)
        budgeted = [catalog.tables[name] for name in request.budgeted if name in catalog.tables] or asked
        self._over_budget = over_budget(catalog.tables.values(), budgeted, request.lag_budget)
        self.session.expect(names)
        for record in filter(self._is_asked_in_full, asked):
            self.feed.force_reread(record)
        for record in asked:
            self.refresh(record, task)
        for name in request.ancestors:
            self.refresh(catalog.get(name))

    def prepare(self, records: list[Record]) -> None:
        """Readies the parents and the sources of the tables that an attempt put off, which was then rolled back."""
        self._asked = set(self._request.tables or ())
        self._setbacks.slow.update(record.name for record in records)
        for record in filter(self._is_asked_in_full, records):
            self.feed.force_reread(record)
        for record in records:
            self.refresh(record)

    def refresh(self, record: Record, task: Task = ORDINARY) -> TableName | None:
        """Refreshes a table once, after its parents. Returns the table that stood in the way, if one did."""
        name, request = record.name, self._request
        if name in self._path:
            cycle = " -> ".join(map(str, [*self._path[self._path.index(name) :], name]))
            raise ConfigError(f"it is part of a cycle: {cycle}. Remove one of these references.")
        if name in self._blockers:
            return self._blockers[name]
        if name in request.fresh and name not in self._asked:
            return None
        self._path.append(name)
        is_paused = name in request.held or (request.skip_suspended and record.progress.suspended)
        blocker = name if is_paused else self._claimed_among([name]) or self._try_each_way(record, task)
        self._blockers[self._path.pop()] = blocker
        self.catalog.note_cursors(record)
        self._setbacks.visited.setdefault(name, len(self._setbacks.visited))
        if blocker and blocker != name:
            self._outcome.blockers[name] = blocker
        return blocker

    def needs(self, record: Record) -> list[TableName]:
        """The tables that it must share a snapshot with."""
        return [*record.inputs, *tested_tables(record)]

    def allow_second_refresh(self, names: Iterable[TableName]) -> None:
        """A table's two results are reported as one."""
        for name in names:
            del self._blockers[name]

    def refresh_parents(self, record: Record) -> TableName | None:
        # An edited view may have changed the parents. A query that does not bind may bind once they are rebuilt.
        with self.session.using(record.definition):
            try:
                self.plan(record)
            except EngineError:
                self.session.fetch("SELECT 1")  # Raises if the error ended the transaction.
        parents = [self.catalog.tables[name] for name in record.upstream if name in self.catalog.tables]
        return next(filter(None, [self.refresh(parent) for parent in parents]), None)

    def plan(self, record: Record) -> Plan:
        self.session.check_functions()
        with self.session.trace.phase("capture"):
            self.feed.prepare(record)
        obstacles = self._setbacks.planning_obstacles
        try:
            with self.session.trace.phase("plan"):
                return current_plan(self.session, record, obstacles.get(record.name))
        except PlanningAborted as obstacle:
            if record.name in obstacles:
                raise
            obstacles[record.name] = str(obstacle)
        if self.session.roll_back():
            raise StartAgain
        return self.plan(record)

    def finish(self) -> Outcome:
        self._outcome.results += self.successes.log(self._setbacks.visited)
        try:
            self.commit()
        except EngineError as error:
            names = ", ".join(map(str, list(self._blockers or self._request.tables or ())[:5]))
            raise EngineError(
                f"{names}: the refresh could not be committed ({error}). Nothing changed; try again."
            ) from None
        return self._outcome

    def _try_each_way(self, record: Record, task: Task) -> TableName | None:
        session = self.session
        while record.name not in self._setbacks.errors:
            refresh = None
            try:
                if blocker := self.refresh_parents(record) or self._claimed_among(self.needs(record)):
                    return blocker
                if self._triage.is_slow(record, self._is_asked_in_full(record)):
                    if self._request.skip_claimed and self._claims.is_awaited(record.name):
                        return record.name
                    self._put_off(record)
                    return None
                with session.trace.attempt(record.name), session.using(record.definition), session.publishing(record):
                    started, plan = time.time(), self.plan(record)
                    if fault := record.progress.storage.config_fault:
                        raise ConfigError(fault.removeprefix(f"{record.name.name}: "))
                    if task.checks_config:
                        check_storage(session, record, plan)
                    with self._triage.watching(record):
                        refresh = TableRefresh(self, record, plan, self._completed(task, record))
                        result = self._run(refresh, record, task)
                    self._succeed(record, replace(result, started_at=started, seconds=time.time() - started))
                return None
            except (Interrupted, AtomicRoundFailed, StartAgain):
                raise
            except TooSlow:
                self._setbacks.slow.add(record.name)
                raise StartAgain from None
            except Exception as error:
                stage = refresh.stage if refresh else Stage.OTHER
                if not isinstance(error, DynamicTableError | Drift):
                    if stage is Stage.OTHER:
                        raise
                    # A fault in a rule must not stop a query that the engine runs.
                    error = EngineError(f"{error!r}; please report this")
                self._setbacks.note(record, error, stage)
                if session.roll_back():
                    raise StartAgain from None
        message = self._outcome.errors[record.name] = self._setbacks.errors[record.name]
        self.catalog.log_failure(record, message, self._setbacks.failed_tests.get(record.name, ()))
        return record.name

    def _claimed_among(self, names: list[TableName]) -> TableName | None:
        claimed = next((name for name in names if name in self.catalog.claimed), None)
        if claimed and not self._request.skip_claimed:
            raise Claimed(claimed)
        return claimed

    def _is_asked_in_full(self, record: Record) -> bool:
        return self._request.full and record.name in self._asked

    def _put_off(self, record: Record) -> None:
        with self.session.trace.attempt(record.name), self.session.using(record.definition):
            # Its query may bind only once that parent has been rebuilt.
            if not self._triage.has_put_off(record.inputs):
                self.plan(record)
            if not self._request.leaves_slow:
                self._refresh_tested(tested_tables(record))
                self._triage.prepare_side_round(record)
        self.put_off[record.name] = record

    def _completed(self, task: Task, record: Record) -> Task:
        # dbt's --full-refresh is an everyday flag, and no request to give up frozen rows.
        may_lose_rows = not (task.checks_config and record.definition.config.freezes_rows)
        return replace(
            task,
            gives_up_missing_files=self._is_asked_in_full(record) and may_lose_rows,
            earlier_query_fails=record.name in self._setbacks.failing_earlier_queries,
        )

    def _run(self, refresh: TableRefresh, record: Record, task: Task) -> RefreshResult:
        if self._on_start:
            self._on_start(record.name)
        if task.stays_empty:
            return refresh.create_empty()
        forced = self._setbacks.fallbacks.get(record.name)
        if task.rebuild_reason:
            reasons = [task.rebuild_reason, *([forced.reason] if forced else [])]
            forced = replace(forced or Forced(""), reason="; ".join(reasons))
        elif self._is_asked_in_full(record):
            forced = forced or Forced("a full refresh was asked for")
        was_late = record.progress.storage.late_rows
        result = refresh.run(forced, self._over_budget.get(record.name))
        if record.is_held and (late := record.progress.storage.late_rows - was_late) > 0:
            self.warnings.append(
                f"{record.name}: {counted(late, 'change')} reached rows that froze while the table was held, and "
                "frozen rows stay as they are. Compute them again with `dbt-dynamic backfill`."
            )
        return refresh.finish(result, self._test(record, refresh, result, task))

    def _test(self, record: Record, refresh: TableRefresh, result: RefreshResult, task: Task) -> list[Note]:
        has_changed = result.action == "full" or bool(result.rows_inserted or result.rows_deleted)
        tests = DataTests(self.session, record, has_changed, task.checks_config)
        self._refresh_tested(tests.other_tables)
        if self._triage.has_put_off(tests.other_tables):
            raise TooSlow
        with self.session.trace.phase("test"):
            return tests.run(refresh.merged, self._setbacks.broken_tests[record.name])

    def _refresh_tested(self, names: list[TableName]) -> None:
        """The two sides of a `relationships` test must be of one snapshot."""
        for name in names:
            is_left = name in self.catalog.tables and name not in self._path
            if is_left and self.catalog.lineage([name]).isdisjoint(self._path):
                self.refresh(self.catalog.tables[name])

    def _succeed(self, record: Record, result: RefreshResult) -> None:
        self.successes.add(record, result, self.snapshot_time)
