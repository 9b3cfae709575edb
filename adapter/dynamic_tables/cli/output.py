"""Aligned tables and JSON on standard output, and everything else on standard error."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dynamic_tables.formatting import duration
from dynamic_tables.results import RefreshResult

OK, FAILED, WRONG_USAGE = 0, 1, 2
_NUMBERS = frozenset({"lag", "rows", "state size", "inserted", "deleted", "took", "rebuild", "merge"})
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Names and errors can quote data, which must not get to steer the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def print_json(items: Iterable[Any]) -> None:
    print(json.dumps(list(items), indent=2, default=vars))


def print_table(rows: Sequence[Mapping[str, str]]) -> None:
    """The keys are the headings. A column with nothing in it is left out."""
    headings = [heading for heading in (rows[0] if rows else ()) if any(row[heading] for row in rows)]
    lines = [[heading.upper() for heading in headings]]
    lines += [[printable(" ".join(row[heading].split())) for heading in headings] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines if rows else ():
        cells = zip(headings, line, widths, strict=True)
        print("  ".join(c.rjust(w) if heading in _NUMBERS else c.ljust(w) for heading, c, w in cells).rstrip())


def result_cells(result: RefreshResult) -> dict[str, str]:
    return {
        "table": result.table,
        "action": result.action,
        "inserted": f"{result.rows_inserted:,}",
        "deleted": f"{result.rows_deleted:,}",
        "took": duration(result.seconds),
        "lag": duration(result.lag_seconds),
        "reason": result.reason,
    }


def with_databases(rows: Sequence[Mapping[str, str]], databases: Sequence[str]) -> list[Mapping[str, str]]:
    """A column for the database, if the rows are of several."""
    is_mixed = len(set(databases)) > 1
    return [{"database": database * is_mixed, **row} for row, database in zip(rows, databases, strict=True)]
