"""The part of a session that other threads touch: its state, its deadlines, and the ways to stop it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from dynamic_tables.client_activity import ACTIVE, IDLE
from dynamic_tables.server.activity import Counters
from dynamic_tables.server.errors import Fatal, SqlError
from dynamic_tables.server.limits import Limits

T = TypeVar("T")


def shutting_down() -> Fatal:
    return Fatal("57P01", "terminating connection because the server is shutting down")


class Supervisor:
    def __init__(self, limits: Limits, counters: Counters) -> None:
        self.state, self.since, self.statement = IDLE, time.monotonic(), ""
        self.is_draining = False
        self._limits, self.counters = limits, counters
        self._lock = threading.RLock()
        self._timeout = 0.0
        self._transaction_since: float | None = None
        self._interrupt: Callable[[], object] | None = None
        self._cancelled: SqlError | None = None
        self._terminated: Fatal | None = None

    def start(self, statement: str, timeout: float) -> None:
        self.check_connection()
        with self._lock:
            self.state, self.since, self.statement = ACTIVE, time.monotonic(), statement
            self._timeout = _stricter(timeout, self._limits.statement_seconds)
            self._transaction_since = self._transaction_since or self.since

    def count(self, outcome: str) -> None:
        """The statement that was started has ended."""
        self.counters.count_statement(outcome, time.monotonic() - self.since if self.state == ACTIVE else 0)

    def rest(self, state: str, timeout: float) -> None:
        with self._lock:
            self.state, self.since, self.statement, self._cancelled = state, time.monotonic(), "", None
            self._timeout = _stricter(timeout, self._limits.idle_transaction_seconds)
            self._transaction_since = None if state == IDLE else self._transaction_since or self.since

    def transaction_ended(self) -> None:
        self._transaction_since = time.monotonic()

    def check(self) -> None:
        if error := self._terminated or self._cancelled:
            raise error

    def check_connection(self) -> None:
        """For where a cancellation must wait, as in the middle of a message."""
        if self._terminated:
            raise self._terminated
        if self.is_draining and self.state == IDLE:
            raise shutting_down()

    def interruptible(self, work: Callable[[], T], interrupt: Callable[[], object]) -> T:
        """`interrupt` is called only during `work`, so that it never hits a later statement."""
        with self._lock:
            self.check()
            self._interrupt = interrupt
        try:
            return work()
        except Exception:
            self.check()
            raise
        finally:
            with self._lock:
                self._interrupt = None

    def cancel(self, cause: str = "user request") -> None:
        with self._lock:
            if self.state == ACTIVE:
                self._cancelled = self._cancelled or SqlError("57014", f"canceling statement due to {cause}")
                self._stop_work()

    def terminate(self, error: Fatal) -> None:
        with self._lock:
            self._terminated = self._terminated or error
            self._stop_work()

    def enforce_limits(self) -> None:
        with self._lock:
            now, longest = time.monotonic(), self._limits.transaction_seconds
            if self.state != IDLE and now - self.since > self._timeout:
                if self.state == ACTIVE:
                    self.cancel("statement timeout")
                else:
                    self.terminate(Fatal("25P03", "terminating connection due to idle-in-transaction timeout"))
            if self._transaction_since and now - self._transaction_since > longest:
                self.terminate(Fatal("25P04", f"terminating connection: a transaction may last {longest:g} s"))
            # DuckDB forgets an interrupt that comes just before a statement begins.
            if self._cancelled or self._terminated:
                self._stop_work()

    def _stop_work(self) -> None:
        if self._interrupt:
            self._interrupt()


def _stricter(own: float, limit: float) -> float:
    """A session can shorten the server's limit, and no more. Zero leaves it as it is."""
    return min(own or limit, limit)
