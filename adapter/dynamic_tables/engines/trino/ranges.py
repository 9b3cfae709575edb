"""Tells a scan where the wanted keys lie, so that it skips the other files and row groups.

Trino's dynamic filters collapse many keys into one range, and a change at both ends of a table then spans all of it.
"""

from __future__ import annotations

from dynamic_tables.engines.trino.client import Client
from dynamic_tables.names import literal
from dynamic_tables.plan.types import is_integer
from dynamic_tables.syntax.expressions import Column

_MOST_RANGES = 16


def has_ranges(type_: str) -> bool:
    return is_integer(type_) or type_ == "DATE" or type_.startswith("TIMESTAMP(6)")


class Ranges:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[tuple[str, Column], list[tuple[str, str]]] = {}
        self._given: set[str] = set()

    def cover(self, value: object, column: Column, query: str) -> str:
        """A condition that holds if `value` is NULL or is among those of `column` in the query's rows."""
        if (query, column) not in self._known:
            with self._client.trace.purpose(
                "Find the ranges in which the changed keys lie, so that scans skip the rest."
            ):
                self._known[query, column] = self._find(column, query)
        tests = [f"{value} BETWEEN {low} AND {high}" for low, high in self._known[query, column]]
        self._given.add(condition := f"({' OR '.join([*tests, f'{value} IS NULL'])})")
        return condition

    def settings_for(self, sql: str) -> dict[str, bool]:
        """Iceberg would intersect our ranges with a dynamic filter's many keys, and collapse the result as well."""
        return {"enable_dynamic_filtering": False} if any(condition in sql for condition in self._given) else {}

    def _find(self, column: Column, query: str) -> list[tuple[str, str]]:
        """Splits the keys at their widest gaps."""
        unit = "day" if column.type == "DATE" else "second"
        gap = "CAST(k AS DOUBLE) - prior" if is_integer(column.type) else f"date_diff('{unit}', prior, k)"
        text = "CAST({} AT TIME ZONE 'UTC' AS VARCHAR)" if column.type.endswith("ZONE") else "CAST({} AS VARCHAR)"
        starts = self._client.fetch(
            f"SELECT {', '.join(map(text.format, ('k', 'prior', 'highest')))} FROM (\n"
            f"  SELECT * FROM (\n"
            f"    SELECT k, lag(k) OVER (ORDER BY k) AS prior, max(k) OVER () AS highest\n"
            f"    FROM (SELECT DISTINCT {column} AS k FROM ({query}) WHERE {column} IS NOT NULL)\n"
            f"  ) ORDER BY {gap} DESC NULLS FIRST LIMIT {_MOST_RANGES}\n"
            f") ORDER BY k"
        )
        ends = [prior for _, prior, _ in starts[1:]] + [highest for _, _, highest in starts[:1]]
        typed = f"CAST({{}} AS {column.type})"
        return [(typed.format(literal(s[0])), typed.format(literal(end))) for s, end in zip(starts, ends, strict=True)]
