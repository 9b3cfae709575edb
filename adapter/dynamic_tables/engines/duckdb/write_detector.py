"""Knows when nobody else has written to a database, so that no table needs a scan and an idle runner stays out.

Every commit changes the file or its WAL. Our own commit does too, and would hide another that lands beside it,
so the files are remembered only where we opened them ourselves. On an application's connection nothing rules that
out: DuckDB lists no open transactions, and `txid_current()` moves when one begins but not when it commits.

A database attached with `RECOVERY_MODE no_wal_writes` commits without a trace in the files. DuckDB does not list that
option, but our own commits show it.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from dynamic_tables.engines.database import WriteDetector
from dynamic_tables.names import TableName, fold

Signature = tuple[object, ...]
_WAL = 1


class Watch(ABC):
    """Tells a round which of its database's tables are as the last one saw them."""

    snapshot_time = 0.0

    @abstractmethod
    def begin(self, path: str | None) -> None:
        """Before the round takes its snapshot."""

    @abstractmethod
    def is_untouched(self, table: TableName) -> bool: ...

    @abstractmethod
    def committed(self, path: str | None, seen: set[TableName]) -> None: ...


class DuckDBWriteDetector(WriteDetector, ABC):
    @abstractmethod
    def watch(self, database: str) -> Watch: ...


class FileWriteDetector(DuckDBWriteDetector):
    def __init__(self, is_only_writer: bool = False) -> None:
        """`is_only_writer`: no other thread of this process writes to the databases."""
        self._is_only_writer = is_only_writer
        self.files: dict[str, WatchedFile] = {}
        """Of the databases that rounds have run in."""
        self._attached: Mapping[str, str] = {}
        self._as_left: dict[str, Signature | None] = {}

    def watch(self, database: str) -> WatchedFile:
        return self.files.setdefault(database, WatchedFile(self._is_only_writer))

    def opened(self, attached: Mapping[str, str]) -> None:
        """`attached` has the path of each DuckDB file behind the connection, by the folded name of its database."""
        self.outside_writes += not self.is_unwritten()
        self._attached, self._as_left = attached, {}

    def closing(self) -> None:
        """While the files are still ours, so that no commit of another process can hide in them."""
        self._as_left = {path: file_signature(path) for path in self._attached.values()}

    def is_unwritten(self) -> bool:
        return bool(self._as_left) and all(
            left and left == file_signature(path) for path, left in self._as_left.items()
        )

    def watches(self, database: str) -> bool:
        return fold(database) in self._attached


@dataclass
class WatchedFile(Watch):
    is_only_writer: bool
    _tables: set[TableName] = field(default_factory=set)
    _signature: Signature | None = None
    _at_begin: Signature | None = None
    _commits_show: bool = False

    def begin(self, path: str | None) -> None:
        """A round that does not commit forgets them all."""
        self._at_begin = file_signature(path)
        if not self._signature or self._signature != self._at_begin:
            self._tables = set()
        self._signature = None

    def is_untouched(self, table: TableName) -> bool:
        return table in self._tables

    def committed(self, path: str | None, seen: set[TableName]) -> None:
        """A commit that reached only the main file, as a checkpoint does, proves nothing either way."""
        before, now = self._at_begin, file_signature(path)
        if not before or not now or now == before:
            self._commits_show = False
        elif now[_WAL] and now[_WAL] != before[_WAL]:
            self._commits_show = True
        self._tables |= seen
        self.remember(path)

    def remember(self, path: str | None) -> None:
        if self.is_only_writer and self._commits_show:
            self._signature = file_signature(path)


def file_signature(path: str | None) -> Signature | None:
    """Taken without opening the file: closing any descriptor of it would release the process's lock."""
    if not path or not os.path.exists(path):
        return None
    files = (os.stat(name) if os.path.exists(name) else None for name in (path, f"{path}.wal"))
    return tuple(file and (file.st_ino, file.st_size, file.st_mtime_ns) for file in files)
