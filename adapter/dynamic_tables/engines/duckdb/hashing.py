"""Hashes and comparisons that tell apart all values that DuckDB stores differently."""

from __future__ import annotations

import re
from collections.abc import Iterable

from dynamic_tables.plan import types
from dynamic_tables.syntax.expressions import Column, listed


def distinguishing(value: str, type_: str, collated: bool) -> list[str]:
    """What must be equal, besides the values, for two of them to be identical."""
    if types.equal_means_same(type_, collated):
        return []
    if types.is_float(type_):
        return [f"({value} = 0 AND signbit({value}))"]
    text = [f"system.main.encode(CAST({value} AS VARCHAR))"]
    # A sort key spells out the type of every value within, which neither equality nor the text does.
    types_within = f"create_sort_key(system.main.variant_normalize(CAST({value} AS VARIANT)), 'ASC NULLS LAST')"
    return [*text, types_within] if re.search(r"\bVARIANT\b", type_) else text


def identity(columns: Iterable[Column], collated: bool) -> list[object]:
    """What to group by, so that only identical rows fall together."""
    return [part for column in columns for part in (column, *distinguishing(column.name, column.type, collated))]


def row_hash(columns: Iterable[tuple[str, str]], collated: bool = True) -> str:
    """Of (value, type) pairs. The outer hash mixes the columns, so that a sum of these notices swaps."""
    parts = [part for value, type_ in columns for part in _hashable(value, type_, collated)]
    # The ~ keeps a row of zeros from hashing to 0, which no sum would notice.
    return f"hash(~hash({listed(parts) or 1}))"


def _hashable(value: str, type_: str, collated: bool) -> list[str]:
    digits = types.decimal_digits(type_)
    # hash() folds the halves of a 128-bit value together, so that -1 and 0 collide.
    if type_ in ("HUGEINT", "UHUGEINT", "UUID") or (digits and digits[0] > 18):
        return [f"CAST({value} AS VARCHAR)"]
    if types.is_text(type_):
        return [f"system.main.encode({value})" if collated else value]
    return [value, *distinguishing(value, type_, collated)]
