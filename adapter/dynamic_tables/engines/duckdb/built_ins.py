"""Recognises DuckDB's own functions without listing a database's, which takes longer than planning a small query."""

from __future__ import annotations

import json
from functools import cache
from typing import Any

import duckdb

from dynamic_tables.engines.duckdb.functions import Fetch, Functions, Registrations
from dynamic_tables.names import literal, quote
from dynamic_tables.plan.inspector import FunctionKind
from dynamic_tables.syntax.queries import Parts


def built_in_kind(fetch: Fetch, parts: Parts, arguments: int) -> FunctionKind | None:
    """If the name leads to the same function, with the same overloads, as it does in an empty database.

    The session is asked each time, since a macro or an extension may have taken the name.
    """
    name = parts[-1]
    own = _own_overloads(name)
    return _own_functions().kind(name, arguments) if own and own == _overloads(fetch, parts) else None


def is_built_in(name: str) -> bool:
    return bool(_fetch_from_empty(f"SELECT 1 FROM duckdb_functions() WHERE lower(function_name) = {literal(name)}"))


def _overloads(fetch: Fetch, parts: Parts) -> str | None:
    """The error for a wrong call lists them. That of a macro does not say whose it is, so a macro has none."""
    call = f"SELECT {'.'.join(map(quote, parts))}(_no_such_parameter := 1)"
    error = json.loads(fetch(f"SELECT json_serialize_plan({literal(call)})")[0][0])
    return error.get("candidates") if error.get("error_subtype") == "NO_MATCHING_FUNCTION" else None


@cache
def _own_overloads(name: str) -> str | None:
    return _overloads(_fetch_from_empty, (name,))


@cache
def _own_functions() -> Functions:
    return Functions(_fetch_from_empty, Registrations())


def _fetch_from_empty(sql: str) -> list[tuple[Any, ...]]:
    with _empty_database().cursor() as cursor:
        return cursor.execute(sql).fetchall()


@cache
def _empty_database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "autoload_known_extensions": False})
