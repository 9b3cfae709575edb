"""Which tables the server's clients have committed to, and whether their logs tell all of it.

A commit counts from before it starts until after it ends, so a round never has a write in its snapshot that it does
not know of. None of this is stored: after a restart, each source is checked once against its checksum.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dynamic_tables.engines.duckdb.served.log_tables import LogTable
from dynamic_tables.names import TableName

Target = TableName | str
"""A table, or a folded name that stands for every table so called."""
EVERY_TABLE = ""
_MOST_NAMES = 10_000
# Past this, and past the source's own size, a log that nobody reads stops growing.
_ALWAYS_LOGGED_ROWS = 1_000_000


@dataclass(eq=False)
class Writes:
    """Of one transaction."""

    began_at: int
    ended_at: int | None = None
    is_empty: bool = True
    """Even of DDL that changes no table, which may yet change a query."""
    redefines: bool = False
    """Whether it changes more than the rows of tables."""
    written: set[Target] = field(default_factory=set)
    unlogged: set[Target] = field(default_factory=set)
    altered: set[Target] = field(default_factory=set)
    """Where it may have updated or deleted rows."""
    contested: set[Target] = field(default_factory=set)
    """Where a transaction that ran beside it may have, too."""
    logs: dict[TableName, LogTable] = field(default_factory=dict)
    logged_rows: dict[TableName, int] = field(default_factory=dict)
    changed_row_ids: dict[TableName, frozenset[int] | None] = field(default_factory=dict)
    """None where there are too many to list."""

    def meet(self, other: Writes) -> None:
        """DuckDB lets two transactions change one row, if in different columns. Each then logs half of the truth."""
        if not (self.altered and other.altered):
            return
        is_unknown = EVERY_TABLE in self.altered | other.altered
        self.contested |= {EVERY_TABLE} if is_unknown else self.altered & other.altered
        for table, mine in self.changed_row_ids.items():
            theirs = other.changed_row_ids.get(table, frozenset())
            is_shared = table in other.changed_row_ids and (mine is None or theirs is None or mine & theirs)
            if is_shared or other.unlogged.intersection(targets_of(table)):
                self.unlogged.add(table)


class Commits:
    def __init__(self) -> None:
        self.count = 0
        """Serves as the clock."""
        self.followed: dict[TableName, LogTable] = {}
        """Where writers log. It is replaced, never changed, so that they read it without the lock."""
        self._changed = threading.Condition()
        self._open: set[Writes] = set()
        self._committing: set[Writes] = set()
        self._recent: list[Writes] = []
        self._written_at: dict[Target, int] = {}
        self._unlogged_at: dict[Target, int] = {}
        self._contested_at: dict[Target, int] = {}
        self._redefined_at = 0
        self._room: dict[TableName, int] = {}

    def begin(self) -> Writes:
        with self._changed:
            writes = Writes(self.count)
            self._open.add(writes)
            return writes

    def end(self, writes: Writes) -> None:
        with self._changed:
            self._open.discard(writes)
            oldest = min((each.began_at for each in self._open), default=self.count)
            self._recent = [each for each in self._recent if (each.ended_at or 0) > oldest][-_MOST_NAMES:]
            self._changed.notify_all()

    @contextmanager
    def committing(self, writes: Writes) -> Iterator[None]:
        with self._changed:
            beside = [each for each in self._recent if (each.ended_at or 0) > writes.began_at]
            for other in [*beside, *self._committing]:
                writes.meet(other)
            # Either of two that commit at once may be the later.
            for other in self._committing:
                other.meet(writes)
            if len(beside) >= _MOST_NAMES:
                writes.unlogged |= writes.written
                writes.contested |= writes.altered
            self._committing.add(writes)
        try:
            yield
        finally:
            with self._changed:
                self._committing.discard(writes)
                self._record(writes)

    def is_unchanged(self, since: int) -> bool:
        with self._changed:
            return self.count == since and not self._committing

    def is_untouched(self, table: TableName, since: int) -> bool:
        with self._changed:
            return not _has(table, since, self._written_at, [each.written for each in self._committing])

    def was_written(self, table: TableName, since: int) -> bool:
        """By a commit that has ended."""
        with self._changed:
            return _has(table, since, self._written_at, [])

    def has_changed(self, tables: Iterable[TableName] | None, since: int) -> bool:
        """Whether a commit that has ended may have changed a query over them. None stands for any table."""
        if tables is None:
            return self.count > since
        return self._redefined_at > since or any(self.was_written(table, since) for table in tables)

    def is_logged(self, table: TableName, since: int) -> bool:
        with self._changed:
            return not _has(table, since, self._unlogged_at, [self._unlogged(each) for each in self._committing])

    def is_contested(self, table: TableName, since: int) -> bool:
        with self._changed:
            return _has(table, since, self._contested_at, [each.contested for each in self._committing])

    def follow(self, table: TableName, log: LogTable, patience: float) -> None:
        """Waits a little for the transactions that began too early to see the log."""
        with self._changed:
            self.followed = self.followed | {table: log}
            earlier = {each for each in self._open if each.written}
            self._changed.wait_for(lambda: earlier.isdisjoint(self._open), patience)

    def unfollow(self, table: TableName) -> None:
        with self._changed:
            self.followed = {name: log for name, log in self.followed.items() if name != table}
            self._room.pop(table, None)

    def drained(self, table: TableName, rows: int) -> None:
        with self._changed:
            self._room[table] = max(rows, _ALWAYS_LOGGED_ROWS)

    def _unlogged(self, writes: Writes) -> set[Target]:
        """Nobody may read a log that has been replaced meanwhile."""
        return writes.unlogged | {name for name, log in writes.logs.items() if self.followed.get(name) != log}

    def _record(self, writes: Writes) -> None:
        self.count = writes.ended_at = self.count + 1
        if writes.redefines:
            self._redefined_at = self.count
        for times, names in (
            (self._written_at, writes.written),
            (self._unlogged_at, self._unlogged(writes)),
            (self._contested_at, writes.contested),
        ):
            if len(times) > _MOST_NAMES:
                times.clear()
                names = {EVERY_TABLE}
            times.update(dict.fromkeys(names, self.count))
        self._recent += [writes] * bool(writes.altered)
        for table, rows in writes.logged_rows.items():
            self._room[table] = self._room.get(table, _ALWAYS_LOGGED_ROWS) - rows
            if self._room[table] < 0:
                self.unfollow(table)


def _has(table: TableName, since: int, times: dict[Target, int], committing: list[set[Target]]) -> bool:
    return any(times.get(name, 0) > since or any(name in each for each in committing) for name in targets_of(table))


def targets_of(table: TableName) -> tuple[Target, ...]:
    return table, table.key[2], EVERY_TABLE
