"""Prepared statements, and the portals and named cursors that hold results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.rows import Result, Rows
from dynamic_tables.server.spool import Quota
from dynamic_tables.server.statement import Statement
from dynamic_tables.server.values.columns import Column

T = TypeVar("T", bound="Prepared | Portal")
_MOST_BYTES = 64 << 20


@dataclass
class Prepared:
    statement: Statement
    oids: list[int]
    """Of its parameters. Zero stands for a type that is still open."""
    columns: Sequence[Column] | None = None
    """What the client was told that it returns, if it has asked."""

    @property
    def size(self) -> int:
        return len(self.statement.text)


@dataclass(eq=False)
class Portal:
    statement: Statement
    sql: str
    values: Sequence[Any] = ()
    formats: tuple[bool, ...] = ()
    columns: Sequence[Column] | None = None
    """What the client was told that it returns, if it has asked."""
    result: Result | None = None
    is_holdable: bool = False
    is_held: bool = False
    """The transaction that made it has committed."""
    is_scrollable: bool = False
    position: int = 0
    """As FETCH counts: on a row from 1, or just outside the rows."""

    @cached_property
    def size(self) -> int:
        return len(self.sql) + _size_of(self.values)

    @property
    def rows(self) -> Rows | None:
        return self.result.rows if self.result else None

    def close(self) -> None:
        if self.rows:
            self.rows.close()


def _size_of(value: object) -> int:
    if isinstance(value, list | tuple):
        return sum(8 + _size_of(item) for item in value)
    return len(value) if isinstance(value, str | bytes) else 0


class Named(Generic[T]):
    """One without a name takes the place of the last such."""

    def __init__(self, noun: str, missing: str, duplicate: str, most: int) -> None:
        self.items: dict[str, T] = {}
        self._noun, self._missing, self._duplicate, self._most = noun, missing, duplicate, most

    def __getitem__(self, name: str) -> T:
        if name not in self.items:
            raise SqlError(self._missing, f'{self._noun} "{name}" does not exist')
        return self.items[name]

    def make_room(self, name: str) -> None:
        if name and name in self.items:
            raise SqlError(self._duplicate, f'{self._noun} "{name}" already exists')
        self.close(name)
        if len(self.items) >= self._most:
            raise SqlError("54000", f"a session can have {self._most:,} {self._noun}s. Close some")
        if name and sum(item.size for item in self.items.values()) > _MOST_BYTES:
            raise SqlError("54000", f"a session's {self._noun}s can hold {_MOST_BYTES >> 20} MiB. Close some")

    def close(self, name: str) -> None:
        self.items.pop(name, None)

    def close_named(self, name: str | None) -> None:
        """One that must exist, or without a name all of them."""
        target = None if name is None else self[name]
        self.close_all(lambda item: target is None or item is target)

    def close_all(self, where: Callable[[T], bool] = lambda _: True) -> None:
        for name in [name for name, item in self.items.items() if where(item)]:
            self.close(name)


class Portals(Named[Portal]):
    def __init__(self, most: int, quota: Quota) -> None:
        super().__init__("cursor", "34000", "42P03", most)
        self._quota = quota

    def close(self, name: str) -> None:
        if portal := self.items.pop(name, None):
            portal.close()

    def before_commit(self) -> None:
        self.close_all(lambda portal: not portal.is_holdable)
        for portal in self.items.values():
            if portal.rows:
                portal.rows.detach(self._quota)

    def after_commit(self) -> None:
        for portal in self.items.values():
            portal.is_held = True

    def before_rollback(self) -> None:
        self.close_all(lambda portal: not portal.is_held)
