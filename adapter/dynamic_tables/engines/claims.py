"""Which tables are being refreshed by side rounds, which do not hold their database's lock."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dynamic_tables.catalog.records import Record
from dynamic_tables.errors import Interrupted, StartAgain
from dynamic_tables.names import TableName

_POLL_SECONDS = 0.1


class Claimed(StartAgain):
    """The round must first wait for the side round that is refreshing a table."""

    def __init__(self, table: TableName) -> None:
        self.table = table


@dataclass(frozen=True, eq=False)
class Claim:
    readers: list[Record]
    """Its tables, each with the cursors that it will have. Their sources must keep every later change."""

    @property
    def tables(self) -> set[TableName]:
        return {reader.name for reader in self.readers}


@dataclass
class _Caller:
    cancelled: threading.Event
    awaited: set[TableName] = field(default_factory=set)


class Claims:
    """Of one database. Only the holder of its lock reads or changes them."""

    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._claims: list[Claim] = []
        self._callers: dict[int, _Caller] = {}
        """By thread."""

    @property
    def readers(self) -> dict[TableName, Record]:
        return {reader.name: reader for claim in self._claims for reader in claim.readers}

    def is_awaited(self, table: TableName) -> bool:
        """The runner leaves it free for now, or a command that needs two slow tables might wait for good."""
        return any(table in caller.awaited for caller in self._callers.values())

    @contextmanager
    def locked(self, cancelled: threading.Event) -> Iterator[None]:
        """A thread may take it twice. `cancelled` ends its waits for side rounds."""
        with self._lock:
            caller = self._callers.setdefault(threading.get_ident(), _Caller(cancelled))
            try:
                yield
            finally:
                if caller.cancelled is cancelled:
                    del self._callers[threading.get_ident()]

    def wait_for(self, tables: Collection[TableName]) -> None:
        """Lets go of the lock for as long as any of them is claimed."""
        while claims := [claim for claim in self._claims if not claim.tables.isdisjoint(tables)]:
            caller = self._callers[threading.get_ident()]
            caller.awaited.update(*(claim.tables for claim in claims))
            self._lock.wait(_POLL_SECONDS)
            if caller.cancelled.is_set():
                raise Interrupted("The wait for a slow table was interrupted, and nothing more was changed.")

    def wait_for_all(self) -> None:
        while self._claims:
            self.wait_for(self.readers)

    @contextmanager
    def unlocked(self, claim: Claim) -> Iterator[None]:
        """Holds the claim in place of the lock."""
        self._claims.append(claim)
        self._callers[threading.get_ident()].awaited.clear()
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()
            self._claims.remove(claim)
            self._lock.notify_all()
