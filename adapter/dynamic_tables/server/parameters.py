"""Binds a client's values to a statement's parameters."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.statement import Statement
from dynamic_tables.server.values import decode, types
from dynamic_tables.server.values.decode import Value

UNKNOWN = 705
"""The OID with which some clients leave a type open, as others do with 0."""
_DECIMAL = re.compile(r"\s*+[-+]?0*+([0-9]*+)(?:\.([0-9]*+))?(?:[eE]([-+]?[0-9]{1,4}))?\s*+")
_WIDEST_DECIMAL = 38


def needs_types(oids: Sequence[int], formats: Sequence[bool], data: Sequence[bytes | None]) -> bool:
    """Most text of no stated type does not: DuckDB, too, reads a string as the type that its place needs."""
    untyped = ((is_binary, value) for oid, is_binary, value in zip(oids, formats, data, strict=True) if not oid)
    return any(
        value is not None and (is_binary or decode.MAY_DIFFER.search(value.decode())) for is_binary, value in untyped
    )


def decoded(oid: int, is_binary: bool, data: bytes | None) -> Value:
    if data is None:
        return None
    return (
        decode.from_binary(oid, data)
        if is_binary
        else decode.from_text(types.BY_OID.get(oid, types.TEXT), data.decode())
    )


def bind(statement: Statement, oids: Sequence[int], values: Sequence[Value]) -> tuple[str, list[Value]]:
    """The text and the values for DuckDB, which takes no parameter that is not used, and no types but casts."""
    if not statement.numbers:
        return statement.text, []
    typed = {}
    for place, number in enumerate(statement.numbers, 1):
        typed[number] = cast(f"${place}", oids[number - 1], values[number - 1])
    return statement.substitute(typed.__getitem__), [values[number - 1] for number in statement.numbers]


def cast(expression: str, oid: int, value: Value = None) -> str:
    kind = types.BY_OID.get(oid, types.TEXT)
    element = kind.element or kind
    sql = _decimal_for(_leaves(value)) if element is types.NUMERIC else element.sql
    if kind.element and not isinstance(value, str):
        return f"CAST({expression} AS {sql}{'[]' * max(1, depth(value))})"
    return expression if sql == "VARCHAR" or kind.element else f"CAST({expression} AS {sql})"


def depth(value: Value) -> int:
    """The dimensions of an array. DuckDB's lists may differ in length, but not in depth."""
    if not isinstance(value, list):
        return 0
    depths = {depth(item) for item in value if item is not None}
    if 0 in depths and len(depths) > 1:
        raise SqlError("22P02", "malformed array literal: it has both values and arrays as elements")
    return 1 + max(depths, default=0)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    elif value is not None:
        yield value


def _decimal_for(texts: Iterator[str]) -> str:
    """One that rounds none of them. Failing that they stay text, for DuckDB to read as the type that is needed."""
    whole, scale = 1, 0
    for text in texts:
        if not (parts := _DECIMAL.fullmatch(text)):
            return "DOUBLE"
        exponent = int(parts[3] or 0)
        whole, scale = max(whole, len(parts[1]) + exponent), max(scale, len(parts[2] or "") - exponent)
    return f"DECIMAL({whole + scale}, {scale})" if whole + scale <= _WIDEST_DECIMAL else "VARCHAR"
