"""Errors as a client sees them, each with its SQLSTATE."""

from __future__ import annotations

import logging
import re

import duckdb

from dynamic_tables.errors import DynamicTableError

_log = logging.getLogger("dynamic_tables")


class SqlError(Exception):
    severity = "ERROR"

    def __init__(self, sqlstate: str, message: str, detail: str = "", routine: str = "") -> None:
        super().__init__(message)
        self.sqlstate, self.message, self.detail, self.routine = sqlstate, message, detail, routine


class Fatal(SqlError):
    """Ends the connection."""

    severity = "FATAL"


class Notice(SqlError):
    severity = "WARNING"


class Disconnected(Exception):
    """The client is gone, so there is no one to tell."""


def unsupported(message: str) -> SqlError:
    return SqlError("0A000", message)


# DuckDB's kind of error, words in its message, and the SQLSTATE. The first match counts.
_SQLSTATES = [
    (kind, re.compile(words, re.IGNORECASE), sqlstate)
    for kind, words, sqlstate in [
        ("Constraint", "^NOT NULL", "23502"),
        ("Constraint", "^CHECK", "23514"),
        ("Constraint", "^Violates foreign key", "23503"),
        ("Constraint", "duplicate", "23505"),
        ("Constraint", "", "23000"),
        ("TransactionContext", "read-only", "25006"),
        ("TransactionContext", "duplicate key|constraint violation", "23505"),
        ("TransactionContext", "conflict|another transaction|altered|dropped", "40001"),
        ("TransactionContext", "is aborted", "25P02"),
        ("TransactionContext", "", "25000"),
        ("Catalog", "^Column .* already exists", "42701"),
        ("Catalog", "^Schema .* already exists", "42P06"),
        ("Catalog", r"^\w+ Function .* already exists", "42723"),
        ("Catalog", "^Type .* already exists", "42710"),
        ("Catalog", "already exists", "42P07"),
        ("Catalog", r"^\w+ (Function|Macro) ", "42883"),
        ("Catalog", "^(Table|View|Sequence) ", "42P01"),
        ("Catalog", "^Schema ", "3F000"),
        ("Catalog", "is of type", "42809"),
        ("Catalog", "", "42704"),
        ("Binder", "^Ambiguous reference", "42702"),
        ("Binder", "^Referenced (update )?column|does not have a column", "42703"),
        ("Binder", "^Referenced table", "42P01"),
        ("Binder", '^Catalog ".*" does not exist', "3D000"),
        ("Binder", "^No function matches|^Cannot compare", "42883"),
        ("Binder", "^Could not choose a best", "42725"),
        ("Binder", "GROUP BY|aggregate", "42803"),
        ("Binder", "conflict target", "42P10"),
        ("Binder", "values were supplied|name/value mismatch", "42601"),
        ("Binder", "^Cannot mix|^Cannot deduce", "42804"),
        ("Binder", "", "42000"),
        ("Conversion", "(date|time|timestamp) field value out of range", "22008"),
        ("Conversion", "(date|time|timestamp) field format|to INTERVAL", "22007"),
        ("Conversion", "out of range|Could not cast value", "22003"),
        ("Conversion", "^Unimplemented type for cast", "42846"),
        ("Conversion", "", "22P02"),
        ("Invalid Input", "^Division by zero", "22012"),
        ("Invalid Input", "^More than one row", "21000"),
        ("Invalid Input", "read-only mode", "25006"),
        ("Invalid Input", "^Values were not provided", "42P02"),
        ("Invalid Input", "^Malformed JSON", "22P02"),
        # These four come from our own macros for PostgreSQL's functions.
        ("Invalid Input", "^relation .* does not exist", "42P01"),
        ("Invalid Input", "^schema .* does not exist", "3F000"),
        ("Invalid Input", "^type .* does not exist|^unrecognized configuration parameter", "42704"),
        ("Invalid Input", "^set_config cannot", "0A000"),
        ("Invalid Input", "", "22023"),
        ("Parser", "^Max expression depth", "54001"),
        ("Parser", "", "42601"),
        ("Syntax", "", "42601"),
        ("Out of Range", "", "22003"),
        ("Divide by Zero", "", "22012"),
        ("Mismatch Type", "", "42804"),
        ("Invalid type", "", "42804"),
        ("Sequence", "", "2200H"),
        ("Dependency", "", "2BP01"),
        ("Permission", "", "42501"),
        ("Not implemented", "", "0A000"),
        ("Out of Memory", "", "53200"),
        ("INTERRUPT", "", "57014"),
        ("IO", "No files found|No such file", "58P01"),
        ("IO", "No space left", "53100"),
        ("IO", "", "58030"),
        ("HTTP", "", "58030"),
    ]
]
_KIND = re.compile(r"([A-Za-z ]+) Error: (.*)", re.DOTALL)


def translate(error: Exception) -> SqlError:
    if isinstance(error, SqlError):
        return error
    if isinstance(error, DynamicTableError):
        return SqlError("42809", str(error))
    if isinstance(error, UnicodeError):
        return SqlError("22021", 'invalid byte sequence for encoding "UTF8"')
    if isinstance(error, RecursionError):
        return SqlError("54001", "the statement or a value is nested too deeply")
    if isinstance(error, MemoryError):
        return SqlError("53200", "out of memory")
    # An error in the middle of a result comes through Arrow, which keeps only its text.
    if parts := _KIND.match(str(error)):
        return from_duckdb(parts[1], parts[2])
    if isinstance(error, OSError):
        return SqlError("58030", f"could not use a temporary file: {error.strerror}")
    if not isinstance(error, duckdb.Error):
        _log.error("A client's statement met a bug in the server.", exc_info=error)
    return SqlError("XX000", f"{type(error).__name__}: {error}")


def from_duckdb(kind: str, text: str) -> SqlError:
    message, _, detail = text.partition("\n")
    states = (state for its_kind, words, state in _SQLSTATES if its_kind == kind and words.search(message))
    return SqlError(next(states, "XX000"), message, detail.strip())
