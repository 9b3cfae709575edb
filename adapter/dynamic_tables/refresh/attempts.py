"""Attempts a round until it commits, and then a side round for the slow tables that it put off.

DuckDB has no savepoints. So when a table fails, the round starts again, and treats that table differently.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from dynamic_tables.engines.claims import Claimed
from dynamic_tables.engines.engine import Engine
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import DynamicTableError, EngineError, NotCaptured, StartAgain
from dynamic_tables.recursion import deep_recursion
from dynamic_tables.refresh.request import Request
from dynamic_tables.refresh.round import Job, OnStart, Round
from dynamic_tables.refresh.setbacks import Setbacks
from dynamic_tables.refresh.side_round import SideRound
from dynamic_tables.refresh.successes import one_result
from dynamic_tables.results import Outcome, RefreshResult

Body = Callable[[Round], None]


def run_round(engine: Engine, database: str, request: Request, on_start: OnStart | None = None) -> Outcome:
    """A table that fails keeps its rows, its dependents wait, and the others commit."""
    return _run(engine, database, request, Round.refresh_requested, on_start, is_atomic=False)


def run_atomically(engine: Engine, database: str, request: Request, body: Body) -> Outcome:
    """Commits all that `body` does, or raises and changes nothing. `body` may run more than once.

    Only before a side round are the ancestors committed by themselves.
    """
    return _run(engine, database, request, body, None, is_atomic=True)


def _run(
    engine: Engine, database: str, request: Request, body: Body, on_start: OnStart | None, is_atomic: bool
) -> Outcome:
    with deep_recursion(), engine.lock(database) as claims, _needing_to_write(database):
        setbacks = Setbacks(is_atomic, slow=set(request.slow), keeps_lock=request.keeps_lock)
        attempts = _Attempts(Job(engine, claims, request, setbacks, on_start), database, body)
        while True:
            try:
                return attempts.next()
            except Claimed as claimed:
                claims.wait_for([claimed.table])
            except NotCaptured:
                setbacks.keeps_lock = True
            except StartAgain:
                pass


class _Attempts:
    def __init__(self, job: Job, database: str, body: Body) -> None:
        self._job, self._database, self._body = job, database, body
        self._outcome = Outcome()
        self._results: dict[str, RefreshResult] = {}

    def next(self) -> Outcome:
        """Returns all that has been committed, once nothing is left to do."""
        is_atomic = self._job.setbacks.is_atomic
        if not self._job.request.skip_claimed:
            self._job.claims.wait_for(self._job.request.tables or ())
        with self._session() as session:
            self._body(round_ := Round(self._job, session))
            if not (is_atomic and round_.put_off):
                self._commit(round_)
        if is_atomic and (wanted := list(round_.put_off.values())):
            with self._session() as session:
                round_ = Round(self._job, session)
                round_.prepare(wanted)
                self._commit(round_)
        if self._job.request.leaves_slow:
            self._outcome.put_off = list(round_.put_off)
        elif round_.put_off:
            self._run_side_round(round_)
        return replace(self._outcome, results=list(self._results.values()))

    def _run_side_round(self, before: Round) -> None:
        request = self._job.request
        tables = before.put_off if request.tables is None else request.tables
        left = replace(
            request,
            tables=[name for name in tables if name in before.put_off],
            ancestors=[name for name in request.ancestors if name in before.put_off],
        )
        self._job = replace(self._job, request=left)
        with ExitStack() as opened:
            side = SideRound(self._job, opened.enter_context(self._session()), before)
            # Its transaction ends first: whoever has the lock may be waiting for that, as behind a FORCE CHECKPOINT.
            with self._job.claims.unlocked(side.claim), opened.pop_all():
                self._body(side)
                self._commit(side)
        with self._job.engine.session(self._database) as session:
            side.feed.note_committed(session.load_catalog())

    def _commit(self, round_: Round) -> None:
        outcome = round_.finish()
        self._outcome.add(replace(outcome, results=[]))
        for result in outcome.results:
            first = self._results.get(result.table)
            self._results[result.table] = one_result(first, result) if first else result

    @contextmanager
    def _session(self) -> Iterator[Session]:
        with self._job.engine.session(self._database) as session, session.trace.attempt():
            yield session


@contextmanager
def _needing_to_write(database: str) -> Iterator[None]:
    try:
        yield
    except DynamicTableError as error:
        if "attached in read-only mode" not in str(error):
            raise
        raise EngineError(
            f"{database} is open read-only, so its tables cannot be refreshed. Open it for writing."
        ) from None
