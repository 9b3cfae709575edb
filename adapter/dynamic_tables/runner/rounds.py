"""Carries out the rounds that the schedule chose, and puts every failure down to some table."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from dynamic_tables.engines.database import Busy, Database, Location
from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import DynamicTableError, Interrupted
from dynamic_tables.names import TableName
from dynamic_tables.refresh.databases import run_rounds
from dynamic_tables.refresh.lag_budget import shortest_lag
from dynamic_tables.refresh.operations import record_failure
from dynamic_tables.refresh.request import Request
from dynamic_tables.refresh.round import OnStart
from dynamic_tables.results import Outcome
from dynamic_tables.runner.isolated import IsolatedRound
from dynamic_tables.runner.progress_reporter import ProgressReporter, Report
from dynamic_tables.scheduler.eligibility import Eligibility, Tables
from dynamic_tables.scheduler.schedule import PlannedRound

_log = logging.getLogger("dynamic_tables")
_WAIT_TO_RECORD_SECONDS = 5.0


class Rounds:
    def __init__(self, database: Database, location: Location | None, report: Report) -> None:
        self._database, self._report = database, report
        self._child = IsolatedRound(location) if location else None
        self._engines: list[Engine] = []
        """One for each round that is running."""
        self._cancelled = threading.Event()

    def run_here(self, engine: Engine, chosen: PlannedRound, eligibility: Eligibility, busy: Tables) -> Outcome:
        """Leaves out the slow tables. `busy` are those that have a side round already."""
        request = _request(chosen.members, eligibility)
        return self._run(
            engine, replace(request, held=eligibility.held | busy, leaves_slow=True, budgeted=chosen.whole)
        )

    def run_slow(self, engine: Engine, members: Tables, eligibility: Eligibility) -> Outcome:
        """On any thread."""
        return self._run(engine, replace(_request(members, eligibility), slow=members))

    def run_isolated(self, chosen: PlannedRound, eligibility: Eligibility) -> Outcome:
        """The database must not be open."""
        assert self._child
        database = self._database
        started: list[TableName] = []
        with self._watched() as on_start:

            def note(table: TableName) -> None:
                started.append(table)
                on_start(table)

            try:
                finished = self._child.run(_request(chosen.members, eligibility), database.write_detector, note)
            except (Busy, Interrupted):
                raise
            except DynamicTableError as error:
                self._raise_if_cancelled()
                culprit = started[-1] if started else eligibility.graph.in_order(chosen.isolated)[0]
                with database.open(_WAIT_TO_RECORD_SECONDS) as engine:
                    return _record_failure(engine, culprit, error)
        database.write_detector = finished.write_detector
        return finished.outcome

    def cancel(self) -> None:
        """From another thread, and for good."""
        self._cancelled.set()
        if self._child:
            self._child.kill()
        for engine in list(self._engines):
            engine.cancel()

    def _run(self, engine: Engine, request: Request) -> Outcome:
        self._engines.append(engine)
        try:
            with self._watched() as on_start:
                return self._run_or_halve(engine, request, on_start)
        finally:
            self._engines.remove(engine)

    def _run_or_halve(self, engine: Engine, request: Request, on_start: OnStart) -> Outcome:
        """A round that fails as a whole, as at its commit, does not say which table is at fault."""
        try:
            return run_rounds(engine, request, on_start)
        except Interrupted:
            raise
        except Exception as error:
            self._raise_if_cancelled()
            _log.debug("A round failed as a whole.", exc_info=True)
            names = list(request.tables or ())
            if len(names) == 1:
                return _record_failure(engine, names[0], error)
        first = self._run_or_halve(engine, replace(request, tables=names[: len(names) // 2]), on_start)
        held = [*request.held, *(name for name in names if name in first.errors)]
        first.add(self._run_or_halve(engine, replace(request, tables=names[len(names) // 2 :], held=held), on_start))
        return first

    @contextmanager
    def _watched(self) -> Iterator[OnStart]:
        def on_start(table: TableName) -> None:
            self._raise_if_cancelled()
            progress.on_start(table)

        with ProgressReporter(self._report, interval=1.0) as progress:
            yield on_start

    def _raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Interrupted("The runner is stopping.")


def _request(members: Tables, eligibility: Eligibility) -> Request:
    names = eligibility.graph.in_order(members)
    lag = shortest_lag(eligibility.graph.records[name] for name in names)
    return Request(
        names,
        fresh=eligibility.unscheduled,
        held=eligibility.held,
        log_idle=False,
        skip_suspended=True,
        skip_claimed=True,
        lag_budget=lag,
    )


def _record_failure(engine: Engine, name: TableName, error: Exception) -> Outcome:
    """If this fails too, the fault is the database's, and that error goes up."""
    cause = str(error) if isinstance(error, DynamicTableError) else f"{type(error).__name__}: {error}"
    message = cause if cause.startswith(f"{name}: ") else f"{name}: {cause.rstrip('.')}. The table keeps its rows."
    return Outcome(errors={name: message} if record_failure(engine, name, message) else {})
