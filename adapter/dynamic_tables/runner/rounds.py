"""Carries out the rounds that the schedule chose, and puts every failure down to some table."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from dynamic_tables.api import DynamicTables
from dynamic_tables.catalog.access import writing
from dynamic_tables.engines.base import Engine
from dynamic_tables.errors import DynamicTableError, Interrupted
from dynamic_tables.names import TableName
from dynamic_tables.refresh.round import Request
from dynamic_tables.results import Outcome
from dynamic_tables.runner.database import Busy, Database
from dynamic_tables.runner.isolated import IsolatedRound
from dynamic_tables.runner.location import Location
from dynamic_tables.runner.progress import Progress, Report
from dynamic_tables.runner.schedule import Round
from dynamic_tables.runner.scope import Scope

_log = logging.getLogger("dynamic_tables")
_WAIT_TO_RECORD_SECONDS = 5.0


class Rounds:
    def __init__(self, database: Database, location: Location | None, report: Report) -> None:
        self._database, self._report = database, report
        self._child = IsolatedRound(location) if location else None
        self._engine: Engine | None = None
        self._cancelled = threading.Event()

    def run_here(self, tables: DynamicTables, chosen: Round, scope: Scope) -> Outcome:
        with self._watched() as on_start:
            self._engine = tables.engine
            return self._run_or_halve(tables, replace(_request(chosen, scope), on_start=on_start))

    def run_isolated(self, chosen: Round, scope: Scope) -> Outcome:
        """The database must not be open."""
        assert self._child
        database = self._database
        started: list[TableName] = []
        with self._watched() as on_start:

            def note(table: TableName) -> None:
                started.append(table)
                on_start(table)

            try:
                finished = self._child.run(_request(chosen, scope), database.witness, note)
            except (Busy, Interrupted):
                raise
            except DynamicTableError as error:
                self._raise_if_cancelled()
                culprit = started[-1] if started else scope.graph.in_order(chosen.isolated)[0]
                with database.open(_WAIT_TO_RECORD_SECONDS) as tables:
                    return _record_failure(tables, culprit, error)
        database.witness = finished.witness
        database.outside_writes += finished.outside_writes
        return finished.outcome

    def cancel(self) -> None:
        """From another thread, and for good."""
        self._cancelled.set()
        if self._child:
            self._child.kill()
        if engine := self._engine:
            engine.cancel()

    def _run_or_halve(self, tables: DynamicTables, request: Request) -> Outcome:
        """A round that fails as a whole, as at its commit, does not say which table is at fault."""
        try:
            return tables.run(request)
        except Interrupted:
            raise
        except Exception as error:
            self._raise_if_cancelled()
            _log.debug("A round failed as a whole.", exc_info=True)
            names = list(request.tables or ())
            if len(names) == 1:
                return _record_failure(tables, names[0], error)
        first = self._run_or_halve(tables, replace(request, tables=names[: len(names) // 2]))
        held = [*request.held, *(name for name in names if str(name) in first.failures)]
        second = self._run_or_halve(tables, replace(request, tables=names[len(names) // 2 :], held=held))
        return _together([first, second])

    @contextmanager
    def _watched(self) -> Iterator[Callable[[TableName], None]]:
        def on_start(table: TableName) -> None:
            self._raise_if_cancelled()
            progress.on_start(table)

        try:
            with Progress(self._report, interval=1.0) as progress:
                yield on_start
        finally:
            self._engine = None

    def _raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Interrupted("The runner is stopping.")


def _request(chosen: Round, scope: Scope) -> Request:
    names = scope.graph.in_order(chosen.members)
    return Request(names, fresh=scope.unscheduled, held=scope.held, log_idle=False, skip_suspended=True)


def _record_failure(tables: DynamicTables, name: TableName, error: Exception) -> Outcome:
    """If this fails too, the fault is the database's, and that error goes up."""
    cause = str(error) if isinstance(error, DynamicTableError) else f"{type(error).__name__}: {error}"
    message = cause if cause.startswith(f"{name}: ") else f"{name}: {cause.rstrip('.')}. The table keeps its rows."
    with writing(tables.engine, name.database) as (_, catalog, _):
        if name not in catalog.tables:
            return Outcome()
        catalog.log_failure(catalog.tables[name], message)
    return Outcome(failures={str(name): message})


def _together(outcomes: Sequence[Outcome]) -> Outcome:
    total = Outcome()
    for outcome in outcomes:
        total.results += outcome.results
        total.failures |= outcome.failures
        total.waiting |= outcome.waiting
    return total
