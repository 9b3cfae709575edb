"""PostgreSQL's catalog, as views and macros in a hidden database in memory, which all sessions share."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Mapping
from importlib.resources import files

import duckdb

from dynamic_tables.names import literal
from dynamic_tables.server.values import types

DATABASE = "_postgres"
_SCRIPTS = {
    name: (files(__package__) / "sql" / f"{name}.sql").read_text("utf-8")
    for name in ("objects", "pg_catalog", "functions", "general_functions", "information_schema")
}
_SPELLINGS = {
    "bool": "boolean",
    "bpchar": "character",
    "char": '"char"',
    "float4": "real",
    "float8": "double precision",
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "time": "time without time zone",
    "timestamp": "timestamp without time zone",
    "timestamptz": "timestamp with time zone",
    "timetz": "time with time zone",
    "varbit": "bit varying",
    "varchar": "character varying",
}
_CATEGORIES = {
    name: category
    for category, names in {
        "A": ["int2vector"],
        "B": ["bool"],
        "D": ["date", "time", "timetz", "timestamp", "timestamptz"],
        "N": ["int2", "int4", "int8", "float4", "float8", "numeric", "oid"],
        "S": ["text", "varchar", "bpchar", "name"],
        "T": ["interval"],
        "V": ["bit", "varbit"],
    }.items()
    for name in names
}
_installing = threading.Lock()


def _defined(script: str, pattern: str) -> frozenset[str]:
    return frozenset(re.findall(rf"^CREATE {pattern}", _SCRIPTS[script], re.MULTILINE))


RELATIONS = _defined("pg_catalog", r"(?:VIEW|TABLE) (\w+)")
STANDARD_VIEWS = _defined("information_schema", r"VIEW standard\.(\w+)")
FUNCTIONS = _defined("functions", r"MACRO (\w+)") | _defined("pg_catalog", r"MACRO (\w+)")
GENERAL_FUNCTIONS = _defined("general_functions", r"MACRO (\w+)")


def install(cursor: duckdb.DuckDBPyConnection) -> None:
    """Outside any transaction. Only the first session of a database has anything to do."""
    with _installing:
        try:
            cursor.execute(f"FROM {DATABASE}.main.known_types LIMIT 0")
        except (duckdb.BinderException, duckdb.CatalogException):
            with cursor.cursor() as own:
                own.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {DATABASE} (HIDDEN true); USE {DATABASE}")
                own.execute("\n".join(["BEGIN;", _constants(), *_SCRIPTS.values(), "COMMIT"]))


def has_function(path: tuple[str, ...]) -> bool:
    return path[:-1] == (DATABASE,) and (path[-1] in FUNCTIONS or path[-1] in GENERAL_FUNCTIONS)


def session_variables(pid: int, parameters: Mapping[str, str]) -> str:
    """The statements that tell the catalog about the session that reads it."""
    entries = ", ".join(f"{literal(name)}: {literal(value)}" for name, value in parameters.items())
    return f"SET VARIABLE _postgres_pid = {pid}; SET VARIABLE _postgres_parameters = MAP {{{entries}}}"


def _constants() -> str:
    known = [
        (t.oid, t.name, t.size, array.oid, _SPELLINGS.get(t.name, t.name), _CATEGORIES.get(t.name, "U"))
        for t, array in types.ARRAY_OF.items()
    ]
    counterparts = [(name, kind.name) for name, kind in types.COUNTERPARTS.items()]
    return f"""
        CREATE TABLE known_types (oid OID, name TEXT, size INT, array_oid OID, spelling TEXT, category TEXT);
        INSERT INTO known_types VALUES {_rows(known)};
        CREATE TABLE counterparts (duckdb_name TEXT, postgres_name TEXT);
        INSERT INTO counterparts VALUES {_rows(counterparts)};
        CREATE TABLE reserved_words AS FROM duckdb_keywords() WHERE keyword_category <> 'unreserved';
    """


def _rows(rows: Iterable[Iterable[object]]) -> str:
    return ", ".join(f"({', '.join(literal(str(value)) for value in row)})" for row in rows)
