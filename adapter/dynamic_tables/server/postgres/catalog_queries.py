"""Where the same words mean one thing in PostgreSQL and another in DuckDB. A query of the catalog means the first."""

from __future__ import annotations

from dynamic_tables.server.postgres.draft import Draft
from dynamic_tables.server.postgres.object_identifiers import is_cast_to_text
from dynamic_tables.server.postgres.references import calls

_VECTORS = ("indkey", "indoption", "indclass", "indcollation", "proargtypes")


def vectors(draft: Draft) -> None:
    """Their subscripts start at 0, and their text has spaces for commas."""
    for at in draft.find(*_VECTORS):
        first = draft.operand_start(at)
        if draft[at + 1] == "[" and (closing := draft.partner(at + 1)) > at + 2:
            colons = [colon for colon in draft.find(":") if draft.parents[colon] == at + 1]
            for before, after in zip([at + 1, *colons], [*colons, closing], strict=True):
                if after > before + 1:
                    draft.wrap(before + 1, after - 1, "(", ") + 1")
        elif is_cast_to_text(draft, first, at):
            draft.wrap(first, at, "array_to_string(", ", ' ')")
    for first, at in calls(draft, "generate_subscripts", "array_lower", "array_upper"):
        arguments = list(draft.items(at + 1))
        if arguments and draft.name(arguments[0][1]) in _VECTORS and not draft.is_table(first):
            draft.wrap(first, draft.partner(at + 1), "(", " - 1)")


def series(draft: Draft) -> None:
    """In a select list it gives rows, where DuckDB's gives one list."""
    for first, at in calls(draft, "generate_series"):
        if draft.clauses[first] == "select":
            draft.wrap(first, draft.partner(at + 1), "unnest(", ")")
