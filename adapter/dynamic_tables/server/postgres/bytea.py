"""Literals such as '\\x4142'. As a BLOB, DuckDB would take only the first two digits for hexadecimal."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from dynamic_tables.server.postgres.draft import Draft
from dynamic_tables.server.postgres.syntax import cast_mark

_HEX = re.compile(r"\\x((?:[0-9a-fA-F]{2})*+)")
MAY_HOLD_HEX = re.compile(r"'\\\\?x(?:[0-9a-fA-F]{2})*+'")


def cast_literals(draft: Draft) -> None:
    for at in draft.find("bytea"):
        if (mark := cast_mark(draft, at)) and draft[at + 1] != "[":
            _decode(draft, mark - 1)


def inserted_literals(draft: Draft, types_of: Callable[[str], Sequence[str]]) -> None:
    """In INSERT ... VALUES, where only the table tells bytes from text. `types_of` describes a query."""
    intos, rows = ([at for at in draft.find(word) if draft.parents[at] < 0] for word in ("into", "values"))
    if not (intos and rows) or draft.clauses[rows[0] - 1]:
        return
    first = last = intos[0] + 1
    while draft[last + 1] == ".":
        last += 2
    opening = last + 3 if draft[last + 1] == "as" else last + 1
    columns = draft.source(opening + 1, draft.partner(opening) - 1) if draft[opening] == "(" else "*"
    kinds = types_of(f"SELECT {columns} FROM {draft.source(first, last)}")
    row = rows[0] + 1
    while draft[row] == "(":
        for (start, end), kind in zip(draft.items(row), kinds, strict=False):
            if kind == "BLOB" and start == end:
                _decode(draft, start)
        row = draft.partner(row) + 2 if draft[draft.partner(row) + 1] == "," else -1


def _decode(draft: Draft, at: int) -> None:
    if digits := _HEX.fullmatch(draft.string(at) or ""):
        draft.replace(at, at, f"from_hex('{digits[1]}')")
