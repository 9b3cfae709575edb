"""Which tables are being refreshed by side rounds, which do not hold their database's lock."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dynamic_tables.catalog.records import Record
from dynamic_tables.errors import StartAgain
from dynamic_tables.names import TableName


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


class Claims:
    """Of one database. Only the holder of its lock reads or changes them."""

    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._claims: list[Claim] = []
        self._awaited: dict[int, set[TableName]] = {}
        """By thread."""

    @property
    def readers(self) -> dict[TableName, Record]:
        return {reader.name: reader for claim in self._claims for reader in claim.readers}

    def is_awaited(self, table: TableName) -> bool:
        """The runner leaves it free for now, or a command that needs two slow tables might wait for good."""
        return any(table in tables for tables in self._awaited.values())

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            finally:
                self._awaited.pop(threading.get_ident(), None)

    def wait_for(self, tables: Collection[TableName]) -> None:
        """Lets go of the lock for as long as any of them is claimed."""
        while claims := [claim for claim in self._claims if not claim.tables.isdisjoint(tables)]:
            self._awaited.setdefault(threading.get_ident(), set()).update(*(claim.tables for claim in claims))
            self._lock.wait()

    def wait_for_all(self) -> None:
        while self._claims:
            self.wait_for(self.readers)

    @contextmanager
    def unlocked(self, claim: Claim) -> Iterator[None]:
        """Holds the claim in place of the lock."""
        self._claims.append(claim)
        self._awaited.pop(threading.get_ident(), None)
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()
            self._claims.remove(claim)
            self._lock.notify_all()
