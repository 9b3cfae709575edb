"""The values that rules pass to each other."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from dynamic_tables.names import quote
from dynamic_tables.plan.operators import Equality
from dynamic_tables.syntax.expressions import Column

SIGN = "_sign"
# Netting fewer rows than this takes little longer than any statement.
_LARGE_CHANGE_ROWS = 5_000


def is_large_change(rows: int) -> bool:
    return rows >= _LARGE_CHANGE_ROWS


@dataclass(frozen=True)
class Delta:
    """A relation with an operator's columns and a sign."""

    relation: str
    inserts_only: bool = False
    rows: int | None = None
    """Known once it is settled: stored, and without rows that cancel each other."""


@dataclass(frozen=True)
class Reach:
    """The rows that an operator computes again for a change, however small the change is."""

    rows: int
    reason: str


@dataclass(frozen=True)
class Probe:
    """Asks for the rows that match some row of `relation`.

    In each key, `left` is over the rows asked for and `right` is over `relation`.
    """

    relation: str
    keys: tuple[Equality, ...]


def probe(relation: str, keys: Iterable[Equality]) -> Probe | None:
    keys = tuple(keys)
    return Probe(relation, keys) if keys else None


def same_keys(relation: str, columns: Iterable[Column]) -> Probe | None:
    return probe(relation, (Equality(column, column, null_safe=True) for column in columns))


@dataclass(frozen=True)
class SourceRows:
    """Where a source's rows are read."""

    relation: str
    columns: Mapping[str, str] | None = None
    """The SQL for each of the source's columns, where that is not simply its name."""

    def column(self, name: str) -> str:
        return quote(name) if self.columns is None else self.columns[name]


@dataclass(frozen=True)
class SourceDelta:
    """Signed rows of a source."""

    rows: SourceRows
    count: int
    inserts_only: bool = False
    is_net: bool = False
    """No two of its rows cancel."""

    def is_net_over(self, names: Iterable[str]) -> bool:
        return self.is_net and self.rows.columns is not None and self.rows.columns.keys() <= set(names)
