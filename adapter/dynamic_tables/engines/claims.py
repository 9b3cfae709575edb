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


class Claims:
    """Of one database. Only the holder of `lock` reads or changes them."""

    def __init__(self) -> None:
        self.lock = threading.Condition()
        self._claims: list[Claim] = []

    @property
    def readers(self) -> dict[TableName, Record]:
        return {reader.name: reader for claim in self._claims for reader in claim.readers}

    def wait_for(self, tables: Collection[TableName]) -> None:
        """Lets go of the lock for as long as any of them is claimed."""
        while not self.readers.keys().isdisjoint(tables):
            self.lock.wait()

    @contextmanager
    def unlocked(self, claim: Claim) -> Iterator[None]:
        """Holds the claim in place of the lock."""
        self._claims.append(claim)
        self.lock.release()
        try:
            yield
        finally:
            self.lock.acquire()
            self._claims.remove(claim)
            self.lock.notify_all()
