"""regclass and its kin. A value is an oid, and turns into a name where it is cast to text or is a result."""

from __future__ import annotations

from dynamic_tables.server.postgres.catalog import DATABASE
from dynamic_tables.server.postgres.draft import Draft
from dynamic_tables.server.postgres.references import calls
from dynamic_tables.server.postgres.syntax import cast_mark

_TYPES = ("regclass", "regnamespace", "regproc", "regtype")
_TEXTS = ("text", "varchar", "name")


def sequence_names(draft: Draft) -> None:
    """nextval('ids'::regclass), where DuckDB takes the name itself."""
    for at in draft.find("regclass"):
        if _names_sequence(draft, at):
            draft.replace(at - 1, at, "")


def casts(draft: Draft) -> None:
    for at in draft.find(*_TYPES):
        mark, kind = cast_mark(draft, at), draft.name(at)
        if not mark or draft[at + 1] == "[" or _names_sequence(draft, at):
            continue
        if draft[mark] == "as" and draft[at + 1] != ")":
            continue
        draft.replace(mark, at, "")
        if draft[mark] == "::":
            first, last = draft.operand_start(mark - 1), at
            draft.wrap(first, last, f"{DATABASE}.pg_{kind}(", ")")
        else:
            first, last = draft.parents[at] - 1, at + 1
            draft.replace(first, first, f"{DATABASE}.pg_{kind}")
        _show(draft, first, last, kind)
        draft.name_output(first, last, draft.name(mark - 1) or kind)
    for first, at in calls(draft, "to_regclass", "to_regnamespace", "to_regtype"):
        _show(draft, first, draft.partner(at + 1), draft.name(at).removeprefix("to_"))


def is_cast_to_text(draft: Draft, first: int, last: int) -> bool:
    name = last + 4 if draft.name(last + 2) == "pg_catalog" else last + 2
    is_whole = draft[last + 1] == "::" or draft[first - 1] == "("
    return draft.name(name) in _TEXTS and cast_mark(draft, name) == last + 1 and is_whole and draft[name + 1] != "["


def _show(draft: Draft, first: int, last: int, kind: str) -> None:
    while draft[first - 1] == "(" and draft[last + 1] == ")" and draft.operand_start(last + 1) == first - 1:
        first, last = first - 1, last + 1
    if draft.is_output(first, last) or is_cast_to_text(draft, first, last):
        draft.wrap(first, last, f"{DATABASE}.pg_{kind}_text(", ")")


def _names_sequence(draft: Draft, at: int) -> bool:
    return draft[at - 4] in ("nextval", "currval") and draft[at - 2].startswith("'") and draft[at - 1] == "::"
