"""PostgreSQL's spellings of what DuckDB has under another."""

from __future__ import annotations

from typing import Any

from dynamic_tables.names import literal
from dynamic_tables.server.postgres.draft import Draft
from dynamic_tables.server.values.arrays import array_from_text

_TYPES = {"jsonb": "JSON", "name": "VARCHAR"}
_MEMBERSHIP = {("=", "any"): "IN", ("<>", "all"): "NOT IN", ("!=", "all"): "NOT IN"}


def operators(draft: Draft) -> None:
    """OPERATOR(pg_catalog.~)"""
    for at in draft.find("operator"):
        if draft.matches(at + 1, "( pg_catalog .") and (closing := draft.partner(at + 1)) > at + 4:
            operator = draft.source(at + 4, closing - 1)
            # Bare, an arithmetic operator would bind more tightly.
            draft.replace(at, closing, f"OPERATOR({operator})" if operator in "+-*/%^" else operator)


def default_collation(draft: Draft) -> None:
    for at in draft.find("collate"):
        name = at + 3 if draft.name(at + 1) == "pg_catalog" else at + 1
        if draft.name(name) == "default":
            draft.replace(at, name, "")


def type_names(draft: Draft) -> None:
    for at in draft.find(*_TYPES):
        if cast_mark(draft, at) is not None or (draft[at] == "jsonb" and _is_column_type(draft, at)):
            draft.replace(at, at, _TYPES[draft.name(at)])


def oid_arrays(draft: Draft) -> None:
    """To DuckDB an oid is a BIGINT, but a parameter of this type must be described as it was written."""
    for at in draft.find("oid"):
        if draft[at - 2].startswith("$") and draft.matches(at - 1, ":: oid [ ]"):
            draft.replace(at, at, "UINTEGER")


def time_precisions(draft: Draft) -> None:
    """DuckDB takes a precision only for a timestamp without a zone. The others always keep microseconds."""
    for at in draft.find("time", "timetz", "timestamp", "timestamptz"):
        if draft[at + 1] == "(" and draft[at + 2].isdecimal() and draft[at + 3] == ")":
            is_type = cast_mark(draft, at) is not None or _is_column_type(draft, at)
            if is_type and (draft[at] != "timestamp" or draft.matches(at + 4, "with time zone")):
                draft.replace(at + 1, at + 3, "")


def array_literals(draft: Draft) -> None:
    """'{1,2}', where a cast or ANY shows that it is an array."""
    for at in draft.find("'"):
        quantifier = draft[at - 2] if draft[at - 1] == "(" and draft[at + 1] == ")" else ""
        if not (quantifier in ("any", "all") or _is_cast_to_array(draft, at)):
            continue
        if (text := draft.string(at) or "").startswith("{"):
            items = array_from_text(text, str)
            if items and (membership := _MEMBERSHIP.get((draft[at - 3], quantifier))):
                # As bare literals, the items take the type of what they are compared with.
                draft.replace(at - 3, at, f"{membership} ({_list(items)[1:-1]}")
            else:
                draft.replace(at, at, f"({_list(items)})")


def cast_mark(draft: Draft, at: int) -> int | None:
    """The place of the `::` or AS, if the name is the type of a cast."""
    mark = at - 3 if draft[at - 1] == "." and draft.name(at - 2) == "pg_catalog" else at - 1
    in_cast = draft[mark] == "as" and draft[draft.parents[at] - 1] in ("cast", "try_cast")
    return mark if (in_cast or draft[mark] == "::") and draft[at + 1] != "." else None


def _is_column_type(draft: Draft, at: int) -> bool:
    if not any(table < 5 for table in draft.find("table")) or not draft.name(at - 1):
        return False
    if draft[0] == "alter":
        is_added = draft[at - 2] in ("add", "column", "exists") and draft[at - 1] not in ("column", "constraint")
        return draft.parents[at] < 0 and (draft[at - 1] == "type" or is_added)
    is_in_columns = draft.parents[at] >= 0 and [draft.parents[at]] == draft.find("(")[:1] and not draft.clauses[at]
    return draft[0] == "create" and is_in_columns and draft[at - 2] in ("(", ",")


def _is_cast_to_array(draft: Draft, at: int) -> bool:
    if not (draft[at + 1] == "::" or (draft.matches(at - 2, "cast (") and draft[at + 1] == "as")):
        return False
    end = at + 3
    while draft[end] in (".", "precision", "varying") or draft[end - 1] == ".":
        end += 1
    return draft.matches(draft.partner(end) + 1 if draft[end] == "(" else end, "[ ]")


def _list(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_list, value))}]"
    return "NULL" if value is None else literal(value)
