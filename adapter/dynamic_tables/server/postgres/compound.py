"""ALTER TABLE, DROP and TRUNCATE with a list, of which DuckDB takes one item at a time."""

from __future__ import annotations

import re

from dynamic_tables.server.lexer import mask, top_level

VERBS = ("alter", "drop", "truncate")
_NAME = r'(?:"_*"|[\w$]++)'
_HEAD = re.compile(
    rf"alter\s+table\b\s*(?:if\s+exists\b\s*)?{_NAME}(?:\s*\.\s*{_NAME})*+"
    r"|drop\s+(?:table|view|index|sequence)\b(?:\s+if\s+exists\b)?"
    r"|truncate\b(?:\s+table\b)?"
)
_TAIL = re.compile(r"\b(?:cascade|restrict)\s*$")


def steps(sql: str) -> list[str]:
    """A statement for each item. They belong in one transaction."""
    outline = top_level(mask(sql))
    if not (head := _HEAD.match(outline)) or "," not in outline:
        return [sql]
    # In ALTER TABLE, CASCADE belongs to one action.
    tail = None if outline.startswith("alter") else _TAIL.search(outline)
    at, end = head.end(), tail.start() if tail else len(sql)
    statements = []
    for item in outline[at:end].split(","):
        statements.append(f"{sql[: head.end()]} {sql[at : at + len(item)]}\n{sql[end:]}")
        at += len(item) + 1
    return statements
