"""Points the names of PostgreSQL's catalogs and functions at ours."""

from __future__ import annotations

from collections.abc import Iterator

from dynamic_tables.server.postgres.catalog import DATABASE, FUNCTIONS, GENERAL_FUNCTIONS, RELATIONS, STANDARD_VIEWS
from dynamic_tables.server.postgres.draft import Draft
from dynamic_tables.server.session_parameters import PARAMETERS

_SCHEMAS = ("pg_catalog", "information_schema")
_USER = ("current_user", "session_user", "current_role")


def reads_catalog(draft: Draft) -> bool:
    return any(_relations(draft))


def qualifiers(draft: Draft) -> None:
    """DuckDB finds its own functions, types and views without `pg_catalog.`, and most of them only so."""
    for at in draft.find("pg_catalog"):
        if draft[at + 1] == "." and draft[at - 1] != ".":
            draft.replace(at, at + 1, "")


def relations(draft: Draft) -> None:
    for first, at, schema in _relations(draft):
        # A table keeps its own name as its alias, and that is how a column must refer to it.
        draft.replace(first, at, draft.name(at) if draft[at + 1] == "." else f"{DATABASE}.{schema}.{draft.name(at)}")


def functions(draft: Draft) -> None:
    on_catalog = reads_catalog(draft)
    for first, at in calls(draft, *FUNCTIONS, *GENERAL_FUNCTIONS):
        name = draft.name(at)
        is_meant = on_catalog or first < at or name not in GENERAL_FUNCTIONS
        if is_meant and (name != "version" or draft[at + 2] == ")"):
            _call(draft, first, at, name)
    for first, at in calls(draft, "json_build_object", "jsonb_build_object"):
        if on_catalog or first < at:
            draft.replace(first, at, "json_object")


def parameters(draft: Draft) -> None:
    """Any other setting is DuckDB's, which a read-only user may not read."""
    for first, at in calls(draft, "current_setting"):
        name = draft.string(at + 2)
        if reads_catalog(draft) if name is None else name.lower() in PARAMETERS or "." in name:
            _call(draft, first, at, "pg_parameter")


def user(draft: Draft) -> None:
    """These are not reserved in DuckDB, so in a query of a user's table they may be columns."""
    if "from" in draft.clauses and not reads_catalog(draft) or draft[0] != "select":
        return
    for at in draft.find(*_USER):
        if draft[at] in _USER and draft[at - 1] not in (".", "as") and draft[at + 1] != ".":
            last = at + 2 if draft.matches(at + 1, "( )") else at
            draft.replace(at, last, f"{DATABASE}.pg_session_user()")
            draft.name_output(at, last, draft[at])


def calls(draft: Draft, *names: str) -> Iterator[tuple[int, int]]:
    """The span of the name in each call of one of PostgreSQL's functions."""
    for at in draft.find(*names):
        if draft[at + 1] == "(" and (first := _start(draft, at)) is not None:
            yield first, at


def _call(draft: Draft, first: int, at: int, function: str) -> None:
    draft.replace(first, at, f"{DATABASE}.{function}")
    draft.name_output(first, draft.partner(at + 1), draft.name(at))


def _relations(draft: Draft) -> Iterator[tuple[int, int, str]]:
    """The span of each name of a catalog, and its schema in our database."""
    for at in draft.find(*RELATIONS):
        first = _start(draft, at)
        if first is not None and (first < at or (draft.is_table(at) and _is_catalog(draft, at))):
            yield first, at, "main"
    for at in draft.find(*STANDARD_VIEWS):
        if draft[at - 1] == "." and draft.name(at - 2) == "information_schema":
            if draft[at - 3] != ".":
                yield at - 2, at, "standard"
            elif draft.name(at - 4) != "system":
                yield at - 4, at, "standard"


def _start(draft: Draft, at: int) -> int | None:
    """Of a name with its schema, unless that is one of the user's. `system.` in front asks for DuckDB's own."""
    if draft[at - 1] != ".":
        return at
    return at - 2 if draft.name(at - 2) in _SCHEMAS and draft[at - 3] != "." else None


def _is_catalog(draft: Draft, at: int) -> bool:
    """And not a schema, a function or a common table expression of the same name."""
    ends = (draft.partner(use + 1) if draft[use + 1] == "(" else use for use in draft.find(draft.name(at)))
    is_defined = any(draft[end + 1] == "as" and draft[end + 2] in ("(", "materialized", "not") for end in ends)
    return draft[at + 1] not in (".", "(") and not is_defined
