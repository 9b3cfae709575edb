"""Knows when nobody has written to a database since our last round, so that no table needs a scan.

Every commit changes the file or its WAL. Our own commit does too, and would hide another that lands beside it,
so the files are remembered only where nobody else can commit while we do.
"""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass, field

from dynamic_tables.names import TableName

Signature = tuple[object, ...]


@dataclass
class Stillness:
    is_only_writer: bool = False
    """No other thread of this process writes to the database."""
    _tables: set[TableName] = field(default_factory=set)
    _signature: Signature | None = None
    _was_alone: bool = False

    def begin(self, path: str | None) -> set[TableName]:
        """The tables that are as we last saw them. They are forgotten until `remember`."""
        untouched = self._tables if self._signature and self._signature == file_signature(path) else set()
        self._tables, self._signature, self._was_alone = set(), None, self._is_alone()
        return untouched

    def remember(self, path: str | None, tables: set[TableName]) -> None:
        if self._was_alone and self._is_alone():
            self._tables, self._signature = tables, file_signature(path)

    def _is_alone(self) -> bool:
        return self.is_only_writer or threading.active_count() == 1


def file_signature(path: str | None) -> Signature | None:
    """Taken without opening the file: closing any descriptor of it would release the process's lock."""
    if not path or not os.path.exists(path):
        return None
    files = (os.stat(name) if os.path.exists(name) else None for name in (path, f"{path}.wal"))
    return tuple(file and (file.st_ino, file.st_size, file.st_mtime_ns) for file in files)
