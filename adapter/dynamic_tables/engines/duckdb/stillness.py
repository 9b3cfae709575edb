"""Knows when nobody has written to a database since our last round, so that no table needs a scan.

DuckDB numbers the start and the commit of every transaction from one counter. If our own transactions
account for every number, there were no others. Readers take numbers too, so the files are a second witness.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from dynamic_tables.names import TableName

Signature = tuple[object, ...]


@dataclass
class Stillness:
    tables: set[TableName] = field(default_factory=set)
    """Those that we have looked at, with no foreign write since."""
    transaction: int | None = None
    signature: Signature | None = None

    def begin(self, transaction: int, path: str | None) -> set[TableName]:
        """The untouched tables. They are forgotten until the round commits."""
        by_number = self.transaction is not None and transaction == self.transaction + 1
        by_files = self.signature is not None and self.signature == file_signature(path)
        untouched = self.tables if by_number or by_files else set()
        self.tables, self.transaction, self.signature = set(), None, None
        return untouched


def file_signature(path: str | None) -> Signature | None:
    """Taken without opening the file: closing any descriptor of it would release the process's lock."""
    if not path or not os.path.exists(path):
        return None
    files = (os.stat(name) if os.path.exists(name) else None for name in (path, f"{path}.wal"))
    return tuple(file and (file.st_ino, file.st_size, file.st_mtime_ns) for file in files)
