"""The settings that a table pins at creation, and those that it asks for while it refreshes."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import duckdb

from dynamic_tables.definition import Definition
from dynamic_tables.errors import ConfigError, EngineError
from dynamic_tables.names import fold, literal, quote, split_name
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

PINNED = (
    *("TimeZone", "Calendar", "default_collation", "default_order", "default_null_order"),
    *("integer_division", "ieee_floating_point_ops", "scalar_subquery_error_on_multiple_rows"),
    *("dialect_compatibility_mode", "preserve_identifier_case", "order_by_non_integer_literal", "show_behavior"),
    *("disable_timestamptz_casts", "pivot_limit", "max_expression_depth", "json_geometry_format", "ignore_unknown_crs"),
    *("binary_as_string", "enable_geoparquet_conversion", "parquet_can_have_nan", "file_search_path"),
)
"""Those that decide whether a query binds, or what it returns. tests/core/test_settings.py classifies all others."""
LOCKED = "the configuration has been locked"
_PINNED_BY_SPELLING = {fold(name): name for name in PINNED} | {"null_order": "default_null_order"}
# The server keeps facts about each session in variables of its own.
_VARIABLES = """SELECT name, value, type FROM duckdb_variables()
WHERE NOT system.main.starts_with(name, '_postgres_') ORDER BY name"""
_warn_once = cache(logging.getLogger("dynamic_tables").warning)


def ask(connection: duckdb.DuckDBPyConnection, sql: str) -> list[tuple[Any, ...]]:
    """For what only the user's own connection knows. Their last result stays, unless it is still streaming."""
    try:
        return connection.sql(sql).fetchall()
    except duckdb.ResourceInUseException:
        return connection.execute(sql).fetchall()


def pinned_settings(connection: duckdb.DuckDBPyConnection, home: str) -> dict[str, Any]:
    current = listed(f"current_setting('{name}')" for name in (*PINNED, "search_path"))
    ((*values, path, database),) = ask(connection, f"SELECT {current}, current_database()")
    variables = ask(connection, _VARIABLES)
    return {
        "session": {name: str(value) for name, value in zip(PINNED, values, strict=True)},
        "search_path": [
            ["" if fold(db) == fold(home) else db, schema] for db, schema in search_path_of(path, database)
        ],
        "variables": [list(variable) for variable in variables],
    }


def settings_of(definition: Definition) -> dict[str, Any]:
    """A refresh setting that changes results is pinned like the connection's own, and in its place."""
    asked = definition.config.refresh_settings or {}
    pinned = {_PINNED_BY_SPELLING[fold(n)]: str(value) for n, value in asked.items() if fold(n) in _PINNED_BY_SPELLING}
    settings = definition.settings
    return settings | {"session": settings.get("session", {}) | pinned} if pinned else settings


def search_path_of(path: str, database: str) -> list[tuple[str, ...]]:
    """The database and the schema of each place."""
    places = [(database, *split_name(place))[-2:] for place in _split_path(path)]
    return list(dict.fromkeys([*places, (database, "main")]))


def _split_path(path: str) -> list[str]:
    places = [""]
    for character in path:
        if character == "," and places[-1].count('"') % 2 == 0:
            places.append("")
        else:
            places[-1] += character
    return list(filter(None, places))


def apply_pinned(session: DuckDBSession, settings: Mapping[str, Any], earlier: Mapping[str, Any]) -> None:
    """They are set on the session's own cursor, so none leaks. `earlier` are those of the table before."""
    values = settings.get("session", {})
    statements = [f"RESET SESSION {name}" for name in session.changed_settings.difference(values)]
    statements += [f"RESET VARIABLE {quote(name)}" for name, _, _ in earlier.get("variables", ())]
    differing = _differing(session, values)
    session.changed_settings = session.changed_settings.intersection(values).union(differing)
    statements += [f"SET SESSION {name} = {literal(value)}" for name, value in differing.items()]
    for name, value, type_ in settings.get("variables", ()):
        statements.append(
            f"SET VARIABLE {quote(name)} = CAST({'NULL' if value is None else literal(value)} AS {type_})"
        )
    try:
        if statements:
            session.execute(";\n".join(statements))
    except EngineError as error:
        if LOCKED not in str(error):
            raise
        raise ConfigError(
            f"a setting that it pins has another value here ({error}). List it in allowed_configs."
        ) from None
    path = [(database or session.database, schema) for database, schema in settings.get("search_path", [("", "main")])]
    if path == session.search_path:
        return
    session.search_path = path
    for usable in (path, [place for place in path if place[1] == "main"]):
        with suppress(EngineError):  # A schema of the path may have been dropped since.
            session.execute(f"SET search_path = {literal(','.join(f'{quote(d)}.{quote(s)}' for d, s in usable))}")
            return


def _differing(session: DuckDBSession, values: Mapping[str, str]) -> dict[str, str]:
    """Asking takes less time than setting, and works where the configuration is locked."""
    current = (
        session.fetch(f"SELECT {listed(f'current_setting({literal(name)})' for name in values)}")[0] if values else ()
    )
    return {name: value for (name, value), now in zip(values.items(), current, strict=True) if str(now) != value}


@dataclass(eq=False)
class _Override:
    connection: str
    name: str
    earlier: Any


_guard = threading.Lock()
_overrides: list[_Override] = []
"""In force, oldest first."""


def _end(override: _Override) -> Any:
    """Returns the value to restore. A round beside this one that has set it since must restore that value too."""
    with _guard:
        for later in _overrides[_overrides.index(override) + 1 :]:
            if (later.connection, fold(later.name)) == (override.connection, fold(override.name)):
                later.earlier = override.earlier
                break
        _overrides.remove(override)
        return override.earlier


@contextmanager
def overridden(session: DuckDBSession, settings: Mapping[str, Any]) -> Iterator[None]:
    """threads and memory_limit belong to the whole database, so they are put back afterwards."""
    overrides: list[_Override] = []
    scope = "SESSION " if session.served else ""
    try:
        for name, value in settings.items():
            if fold(name) in _PINNED_BY_SPELLING:
                continue
            if fold(name) in ("schema", "search_path"):
                raise ConfigError(f"refresh_settings cannot hold {name}. Qualify the names in the query instead.")
            try:
                current = session.inspector.value(f"SELECT current_setting({literal(name)})")
                session.execute(f"SET {scope}{quote(name)} = {literal(str(value))}")
            except EngineError as error:
                if scope and "cannot be set locally" in str(error):
                    _warn_once(f"refresh_settings {name} would apply to the server's clients too, so it is ignored.")
                    continue
                raise ConfigError(f"refresh_settings {name} = {value!r} was refused ({error}). Correct it.") from None
            overrides.append(override := _Override(session.registrations.token, name, current))
            with _guard:
                _overrides.append(override)
        yield
    finally:
        for override in overrides:
            name, value = override.name, _end(override)
            try:
                _restore(session.connection, scope, name, value)
            except duckdb.Error:
                # After an error, the session's transaction accepts no statement, and its own settings end with it.
                with session.connection.cursor() as cursor:
                    _restore(cursor, scope, name, value)


def _restore(cursor: Any, scope: str, name: str, value: Any) -> None:
    # A size is shown rounded, so the default is restored as the default and not from its text.
    cursor.execute(f"RESET {scope}{quote(name)}")
    if cursor.execute(f"SELECT current_setting({literal(name)})").fetchall() != [(value,)]:
        cursor.execute(f"SET {scope}{quote(name)} = {literal(str(value))}")
