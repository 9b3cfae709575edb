"""Which function a name means, where a macro shares it with another or with one of DuckDB's own."""

from __future__ import annotations

import re
from collections.abc import Sequence

from dynamic_tables.engines.duckdb.built_ins import is_built_in
from dynamic_tables.engines.duckdb.functions import Functions, Overload
from dynamic_tables.names import fold, split_name
from dynamic_tables.plan.inspector import Found
from dynamic_tables.syntax.expressions import Call

Place = tuple[str, ...]
"""A database and a schema."""
SYSTEM = ("system", "main")
_NAME = r'(?:\w+|"(?:[^"]|"")+")'
_STRING_OR_CALL = re.compile(rf"'[^']*'|(?<!\w)((?:{_NAME}\.){{0,2}}{_NAME})\(|{_NAME}")


def means_built_in(functions: Functions, call: Call, search_path: Sequence[Place]) -> bool:
    """Whether DuckDB's own function is called, in spite of the user's macros of that name."""
    homes, qualifier = set(map(_home, functions.macros(call.name))), _folded(call.qualifier)
    if qualifier:
        finds_macro = any(qualifier in (home, home[:1], home[1:]) for home in homes)
    else:
        finds_macro = not homes.isdisjoint(map(_folded, search_path))
    return not finds_macro and is_built_in(call.name)


def differing_in_view(functions: Functions, view: Found, search_path: Sequence[Place]) -> list[str]:
    """The names that a view calls, even through macros, which mean another function outside it."""
    outside = list(dict.fromkeys(map(_folded, search_path)))
    # Within a view, DuckDB first looks in the view's schema, and then in the main schema of its database.
    database, schema = view.name.key[:2]
    inside = list(dict.fromkeys([(database, schema), (database, "main"), *outside]))
    if inside == outside:
        return []
    sql = view.view_sql or ""
    texts = f"{sql}\n{functions.bodies(sorted(functions.reached(sql)))}"
    calls = {_folded(split_name(name)) for name in _STRING_OR_CALL.findall(texts) if name}
    return sorted(call[-1] for call in calls if _differs(functions, call, inside, outside))


def _differs(functions: Functions, call: tuple[str, ...], inside: Sequence[Place], outside: Sequence[Place]) -> bool:
    *qualifier, name = call
    macros = [macro for macro in functions.macros(name) if not macro.internal]
    homes = set(map(_home, macros))
    if not macros or tuple(qualifier) in (SYSTEM, *homes):
        return False
    # What stands before the dot is a schema, a database, or else the first argument, as in name.upper().
    if len(qualifier) == 1 and any(schema == qualifier[0] for _, schema in homes):
        inside, outside = ([(database, qualifier[0]) for database, _ in path] for path in (inside, outside))
    within, without = (next((place for place in path if place in homes), None) for path in (inside, outside))
    if within == without:
        return False
    if not without:
        return len(homes) > 1 or is_built_in(name)
    return _definition(functions, macros, within) != _definition(functions, macros, without)


def _definition(functions: Functions, macros: list[Overload], home: Place | None) -> set[tuple[str, ...]]:
    return {(m.type, m.body or "", functions.signatures(m), *m.parameters) for m in macros if _home(m) == home}


def _home(macro: Overload) -> Place:
    return _folded(macro.path[:2])


def _folded(parts: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(fold, parts))
