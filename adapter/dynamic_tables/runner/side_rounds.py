"""Runs the side rounds of slow tables on threads, so that the runner goes on with the others."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from dynamic_tables.results import Outcome
from dynamic_tables.scheduler.eligibility import Tables

# They share the database's threads and memory.
_AT_ONCE = 4


@dataclass(frozen=True)
class Started:
    members: Tables
    at: float
    writes_seen: int
    """The database's count of outside writes, before the round took its snapshot."""


class SideRounds:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_AT_ONCE, "dynamic-tables-side-round")
        self._running: dict[Future[Outcome], Started] = {}

    @property
    def tables(self) -> Tables:
        return frozenset().union(*(each.members for each in self._running.values()))

    @property
    def have_news(self) -> bool:
        return any(future.done() for future in self._running)

    def start(self, started: Started, work: Callable[[], Outcome]) -> None:
        self._running[self._threads.submit(work)] = started

    def ended(self) -> list[tuple[Started, Future[Outcome]]]:
        done = [(self._running.pop(future), future) for future in list(self._running) if future.done()]
        return [(started, future) for started, future in done if not future.cancelled()]

    def close(self) -> None:
        """Waits for those that have begun."""
        self._threads.shutdown(cancel_futures=True)
