"""Counts the rows of a round's tables many at a time, which takes a third as long as one by one."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from dynamic_tables.names import TableName
from dynamic_tables.rules.script import union_all

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

_AT_ONCE = 25


class RowCounts:
    def __init__(self, session: DuckDBSession, expected: Iterable[TableName] = ()) -> None:
        self._session = session
        self._waiting = dict.fromkeys(expected)
        self._counts: dict[TableName, int] = {}

    def take(self, name: TableName) -> int:
        """As the table was before the round wrote to it."""
        if name not in self._counts:
            self._waiting.pop(name, None)
            names = [name, *islice(filter(self._is_table, self._waiting), _AT_ONCE - 1)]
            arms = (f"SELECT {place}, count(*) FROM {each.sql}" for place, each in enumerate(names))
            for place, count in self._session.fetch(union_all(arms)):
                self._counts[names[place]] = count
                self._waiting.pop(names[place], None)
        return self._counts.pop(name)

    def _is_table(self, name: TableName) -> bool:
        """A view may fail, and the failure would be put down to another table."""
        inspector = self._session.inspector
        found = inspector.find(name.key)
        return found is not None and found.view_sql is None and not inspector.is_tiered(name)
