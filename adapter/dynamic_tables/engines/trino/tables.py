"""Our own Iceberg tables: scratch tables, state, and the dynamic tables themselves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from dynamic_tables.engines.trino import types
from dynamic_tables.names import TableName, quote
from dynamic_tables.syntax.expressions import listed


@dataclass(frozen=True)
class Stored:
    name: TableName
    columns: Mapping[str, str]
    """The type that queries see for each column."""
    is_encoded: bool = False

    @property
    def relation(self) -> str:
        """The FROM item that reads it."""
        if not self.is_encoded:
            return self.name.sql
        items = (f"{self.read(quote(name), name)} AS {quote(name)}" for name in self.columns)
        return f"(SELECT {listed(items)} FROM {self.name.sql})"

    def read(self, value: object, column: str) -> str:
        return types.decoded(value, self.columns[column]) if self.is_encoded else str(value)

    def write(self, value: object, column: str) -> str:
        return types.encoded(value, self.columns[column]) if self.is_encoded else str(value)

    def filled_by(self, query: str) -> str:
        if self.is_encoded:
            items = (f"{self.write(quote(name), name)} AS {quote(name)}" for name in self.columns)
            query = f"SELECT {listed(items)} FROM (\n{query}\n) AS plain"
        return f"CREATE OR REPLACE TABLE {self.name.sql} AS\n{query}"
