"""Literals of bytes and arrays, where a cast or a table shows the type. DuckDB would read '\\x4142' as `A42`."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from dynamic_tables.names import literal
from dynamic_tables.server.postgres.draft import Draft
from dynamic_tables.server.postgres.syntax import cast_mark
from dynamic_tables.server.values.arrays import array_from_text

_HEX = re.compile(r"\\x((?:\s*+[0-9a-fA-F]{2})*+)")
MAY_NEED_TYPES = re.compile(r"['$](?:\\\\?x(?:\s*+[0-9a-fA-F]{2})*+['$]|\{)")


def cast_literals(draft: Draft) -> None:
    for at in draft.find("bytea"):
        if mark := cast_mark(draft, at):
            _convert(draft, mark - 1, "BLOB[]" if draft[at + 1] == "[" else "BLOB")
        elif digits := _HEX.fullmatch(draft.string(at + 1) or ""):
            draft.replace(at, at + 1, _from_hex(digits))


def inserted_literals(draft: Draft, types_of: Callable[[str, str], Sequence[str]]) -> None:
    """In INSERT ... VALUES or SELECT. `types_of` takes a table and its listed columns."""
    intos = [at for at in draft.find("into") if draft.parents[at] < 0]
    if not intos:
        return
    first = last = intos[0] + 1
    while draft[last + 1] == ".":
        last += 2
    at = last + 3 if draft[last + 1] == "as" else last + 1
    columns = ""
    if draft[at] == "(" and draft[at + 1] not in ("values", "select", "from", "with", "("):
        columns, at = draft.source(at + 1, draft.partner(at) - 1), draft.partner(at) + 1
    while draft[at] == "(":
        at += 1
    if rows := [_select_list(draft, at)] if draft[at] == "select" else _values(draft, at):
        kinds = types_of(draft.source(first, last), columns)
        for row in rows:
            for (start, end), kind in zip(row, kinds, strict=False):
                if start == end:
                    _convert(draft, start, kind)


def _values(draft: Draft, at: int) -> list[list[tuple[int, int]]]:
    rows = []
    while draft[at] in ("values", ",") and draft[at + 1] == "(":
        rows.append(list(draft.items(at + 1)))
        at = draft.partner(at + 1) + 1
    return rows


def _select_list(draft: Draft, at: int) -> list[tuple[int, int]]:
    """Up to any star, after which the place of a value no longer tells its column."""
    items = []
    while draft[at] in ("select", ",") and draft[at + 1] not in ("columns", "unnest"):
        start = at = at + 1
        while draft[at] not in ("", ",", ")", "from", "union", "*"):
            at = max(at, draft.partner(at)) + 1
        items.append((start, at - 1))
    return items


def _convert(draft: Draft, at: int, kind: str) -> None:
    text = draft.string(at) or ""
    if kind == "BLOB" and (digits := _HEX.fullmatch(text)):
        draft.replace(at, at, _from_hex(digits))
    elif kind.endswith("]") and text.startswith("{"):
        draft.replace(at, at, f"({_list(array_from_text(text, str), kind.startswith('BLOB'))})")


def _list(value: Any, of_bytes: bool) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_list(item, of_bytes) for item in value)}]"
    digits = _HEX.fullmatch(value or "") if of_bytes else None
    return _from_hex(digits) if digits else "NULL" if value is None else literal(value)


def _from_hex(digits: re.Match[str]) -> str:
    return f"from_hex('{''.join(digits[1].split())}')"
