"""A round: some tables of one database and their ancestors, refreshed from one snapshot."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from dynamic_tables.catalog.catalog import Catalog, inputs_of, parents_first
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.base import Engine, Session
from dynamic_tables.errors import ConfigError, Drift, DynamicTableError, EngineError, Interrupted
from dynamic_tables.names import TableName
from dynamic_tables.plan.plan import Plan
from dynamic_tables.refresh.haste import reasons_to_hurry
from dynamic_tables.refresh.planning import current_plan
from dynamic_tables.refresh.table import Rebuild, TableRefresh
from dynamic_tables.results import Outcome, RefreshResult
from dynamic_tables.storage.checks import check_storage

Step = Callable[[TableRefresh, Record, Rebuild | None], RefreshResult | None]


@dataclass(frozen=True)
class Request:
    tables: Collection[TableName] | None
    """None is all of them."""
    full: bool = False
    """Rebuilds `tables`, though not their ancestors."""
    fresh: Collection[TableName] = ()
    """Ancestors to take as they are."""
    ancestors: Collection[TableName] = ()
    """Refreshed as the ancestors of `tables` are, for their dependents in other databases."""
    elsewhere: Mapping[TableName, float | None] = field(default_factory=dict)
    """The data times of the parents in other databases."""
    held: Collection[TableName] = ()
    """Tables that must not be refreshed. Their dependents wait."""
    skip_suspended: bool = False
    """Treats suspended tables as held."""
    prepare: Callable[[Session, Catalog], None] | None = None
    """Changes the catalog first. The round then succeeds or fails as a whole."""
    step: Step | None = None
    """Takes the place of the ordinary refresh of `tables`."""
    log_idle: bool = True
    """Whether a refresh that found no change gets a history row."""
    on_start: Callable[[TableName], None] | None = None


def run_round(engine: Engine, database: str, request: Request) -> Outcome:
    with engine.lock(database):
        return _Round(request).run(engine, database)


class _Restart(Exception):
    pass


class _Round:
    """DuckDB has no savepoints. So when a table fails, the round starts again, and treats that table differently."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._forced: dict[TableName, Rebuild] = {}
        self._errors: dict[TableName, str] = {}

    def run(self, engine: Engine, database: str) -> Outcome:
        while True:
            with engine.session(database) as session, suppress(_Restart):
                return self._attempt(session)

    def _attempt(self, session: Session) -> Outcome:
        self._session, self._snapshot_time = session, session.begin()
        self._catalog = session.catalog()
        self._catalog.store.prepare()
        self._feed = session.feed(self._catalog)
        self._outcome = Outcome()
        self._blockers: dict[TableName, TableName | None] = {}
        self._finished: list[tuple[Record, RefreshResult, float | None, bool]] = []
        self._path: list[TableName] = []
        if self._request.prepare:
            self._request.prepare(session, self._catalog)
        tables = self._request.tables
        asked = parents_first(self._catalog.tables.values()) if tables is None else list(map(self._catalog.get, tables))
        self._asked = {record.name for record in asked}
        session.expect(record.name for record in asked)
        self._haste = reasons_to_hurry(self._catalog.tables.values(), asked)
        for record in asked if self._request.full else ():
            self._forced.setdefault(record.name, Rebuild("a full refresh was asked for"))
            self._feed.distrust(record)
        for record in [*asked, *map(self._catalog.get, self._request.ancestors)]:
            self._visit(record)
        try:
            self._feed.finish()
            self._report()
            self._catalog.save()
            session.commit()
        except EngineError as error:
            names = ", ".join(map(str, list(self._blockers)[:5]))
            raise EngineError(
                f"{names}: the refresh could not be committed ({error}). Nothing changed; try again."
            ) from None
        return self._outcome

    def _visit(self, record: Record) -> TableName | None:
        """Refreshes a table after its parents. Returns the table that stood in the way, if one did."""
        name, request = record.name, self._request
        if name in self._path:
            cycle = " -> ".join(map(str, [*self._path[self._path.index(name) :], name]))
            raise ConfigError(f"it is part of a cycle: {cycle}. Remove one of these references.")
        if name in self._blockers:
            return self._blockers[name]
        if name in request.fresh and name not in self._asked:
            return None
        self._path.append(name)
        is_held = name in request.held or (request.skip_suspended and record.progress.suspended)
        blocker = name if is_held else self._refresh(record)
        self._blockers[self._path.pop()] = blocker
        if blocker and blocker != name:
            self._outcome.waiting[str(name)] = str(blocker)
        return blocker

    def _refresh(self, record: Record) -> TableName | None:
        while record.name not in self._errors:
            refresh = None
            try:
                if blocker := self._visit_parents(record):
                    return blocker
                with self._session.using(record.definition), self._session.publishing(record):
                    started = time.time()
                    plan = self._plan(record)
                    if self._request.prepare:
                        check_storage(self._session, record.definition.config, plan)
                    haste = self._haste.get(record.name)
                    refresh = TableRefresh(self._session, self._catalog, self._feed, record, plan, haste)
                    if result := self._step(refresh, record):
                        self._succeed(record, replace(result, started_at=started, seconds=time.time() - started))
                return None
            except (Interrupted, _DeployFailed):
                raise
            except (DynamicTableError, Drift) as error:
                self._note_failure(record, error, refresh.action if refresh else "plan")
                if self._session.undo():
                    raise _Restart from None
        self._fail(record, self._errors[record.name])
        return record.name

    def _plan(self, record: Record) -> Plan:
        self._feed.prepare(record)
        return current_plan(self._session, record)

    def _visit_parents(self, record: Record) -> TableName | None:
        # An edited view may have changed the parents. A query that does not bind may bind once they are rebuilt.
        with self._session.using(record.definition):
            try:
                self._plan(record)
            except EngineError:
                self._session.fetch("SELECT 1")  # Raises if the error ended the transaction.
        parents = [self._catalog.tables[name] for name in inputs_of(record) if name in self._catalog.tables]
        return next(filter(None, [self._visit(parent) for parent in parents]), None)

    def _step(self, refresh: TableRefresh, record: Record) -> RefreshResult | None:
        request, forced = self._request, self._forced.get(record.name)
        if request.on_start:
            request.on_start(record.name)
        if request.step and record.name in self._asked:
            return request.step(refresh, record, forced)
        return refresh.run(forced)

    def _succeed(self, record: Record, result: RefreshResult) -> None:
        progress = record.progress
        is_news = self._request.log_idle or result.action != "no_change" or bool(progress.failures)
        self._finished.append((record, result, record.data_time, is_news))
        if progress.filled:
            # A parent that was taken as it is may be older than this round.
            here, elsewhere = self._catalog.tables, self._request.elsewhere
            times = (here[name].data_time if name in here else elsewhere.get(name) for name in inputs_of(record))
            record.data_time = min([self._snapshot_time, *filter(None, times)])
        progress.failures, progress.failed_at, progress.last_error = 0, None, None

    def _report(self) -> None:
        """Readers see no table's new rows before the round ends, so that is when each lag peaks."""
        now = time.time()
        for record, result, data_time, is_news in self._finished:
            self._outcome.results.append(replace(result, lag_seconds=data_time and now - data_time))
            if is_news:
                self._catalog.log(record, self._outcome.results[-1])

    def _note_failure(self, record: Record, error: Exception, action: str) -> None:
        """Each way to refresh falls back to a plainer one before the error is reported."""
        if action == "incremental":
            reason = f"drift: {error}" if isinstance(error, Drift) else f"the incremental refresh failed ({error})"
            self._forced[record.name] = Rebuild(reason, trusted=not isinstance(error, Drift))
        elif action == "full" and isinstance(error, EngineError):
            self._forced[record.name] = Rebuild(f"its plan failed ({error}), so it ran as written", as_written=True)
        else:
            advice = " Fix the query or its data, and refresh again." if isinstance(error, EngineError) else ""
            kept = " The table keeps its last good rows." if record.progress.filled else ""
            message = f"{record.name}: {str(error).rstrip('.')}.{advice}{kept}"
            if self._request.prepare:
                raise _DeployFailed(message) from None
            self._errors[record.name] = message

    def _fail(self, record: Record, message: str) -> None:
        self._outcome.failures[str(record.name)] = message
        self._catalog.log_failure(record, message)


class _DeployFailed(DynamicTableError):
    pass
