"""How a database is opened and shared. The runner and the commands know nothing else about it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Protocol

from dynamic_tables.engines.engine import Engine, Lags
from dynamic_tables.errors import DynamicTableError


class Busy(DynamicTableError):
    """Another process holds the database."""


class WriteDetector:
    """Tells whether others have written while we had the database closed. This one never knows."""

    outside_writes = 0
    """Goes up on opening, unless it is certain that nobody else has written."""

    def is_unwritten(self) -> bool:
        """True only if nobody has written since we last let go. Does not open the database."""
        return False

    def watches(self, database: str) -> bool:
        """Whether `is_unwritten` would notice a write to that attached database."""
        return False


class Database(ABC):
    label: str
    home: Path | None
    """What the names of the runner's own files start with."""
    write_detector: WriteDetector
    """A process that works for us takes it over, and hands it back."""
    turn_seconds = 0.02
    """How long others need between two uses, to get their turn."""
    poll_seconds = 1.0
    """How often to look for new definitions, if anything may have been written."""

    @abstractmethod
    def open(
        self, wait: float = 0, on_wait: Callable[[], None] = lambda: None, read_only: bool = False
    ) -> AbstractContextManager[Engine]:
        """Raises Busy after `wait` seconds."""

    def beside_runner(self, lags: Callable[[], Lags]) -> AbstractContextManager[None]:
        """Allows side rounds, on a database that stays open."""
        return nullcontext()


class Location(Protocol):
    """Where a database is. Unlike a connection, this can be pickled for another process."""

    def database(self) -> Database: ...


class OpenDatabase(Database):
    """One that stays open, and that others write to at any time: an application's connection, or a server."""

    def __init__(self, engine: Engine, label: str, home: Path | None, poll_seconds: float = 1.0) -> None:
        self._engine = engine
        self.label, self.home, self.poll_seconds = label, home, poll_seconds
        self.write_detector = WriteDetector()

    @contextmanager
    def open(
        self, wait: float = 0, on_wait: Callable[[], None] = lambda: None, read_only: bool = False
    ) -> Iterator[Engine]:
        self.write_detector.outside_writes += 1
        yield self._engine

    def beside_runner(self, lags: Callable[[], Lags]) -> AbstractContextManager[None]:
        return self._engine.beside_runner(lags)
