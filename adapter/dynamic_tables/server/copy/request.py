"""What a COPY statement asks for, in today's syntax or the older one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from duckdb.sqltypes import DuckDBPyType

from dynamic_tables.names import fold, quote, quoted_list
from dynamic_tables.server.backend import Backend
from dynamic_tables.server.errors import SqlError, unsupported
from dynamic_tables.server.lexer import Tokens
from dynamic_tables.server.statement import statement_of

BINARY_SIGNATURE = b"PGCOPY\n\xff\r\n\0"
_CSV_ONLY = ("quote", "escape", "force_quote", "force_null", "force_not_null")
_OLD_OPTIONS = ("delimiter", "null", "quote", "escape", "encoding")


@dataclass(frozen=True)
class Options:
    format: str = "text"
    delimiter: str = "\t"
    null: str = "\\N"
    header: str = "false"
    """Or `true`, or `match`."""
    quote: str = '"'
    escape: str = '"'
    force_quote: Sequence[str] = ()
    force_null: Sequence[str] = ()
    force_not_null: Sequence[str] = ()


@dataclass(frozen=True)
class Request:
    is_load: bool
    table: str
    """Quoted. Empty for a query."""
    columns: Sequence[str]
    query: str
    options: Options
    where: str


def read_request(tokens: Tokens) -> Request | None:
    """None, unless it is from STDIN or to STDOUT."""
    given: dict[str, Any] = {"format": "binary"} if tokens.expect("copy binary", "copy") == "copy binary" else {}
    if tokens.peek() == "from" or tokens.peek().startswith("'"):
        return None
    query = ",".join(tokens.group()) if tokens.peek() == "(" else ""
    table = "" if query else ".".join(map(quote, tokens.path()))
    columns = _names(tokens) if table and tokens.peek() == "(" else []
    if not (direction := tokens.choice("to stdout", "to stdin", *(["from stdin", "from stdout"] if table else []))):
        return None
    tokens.accept("with")
    given |= _options(tokens) if tokens.peek() == "(" else _old_options(tokens)
    is_load = direction.startswith("from")
    where = tokens.rest() if is_load and tokens.accept("where") else ""
    tokens.end()
    return Request(is_load, table, columns, query, _checked(given), where)


def table_columns(backend: Backend, request: Request) -> list[tuple[str, DuckDBPyType]]:
    return backend.insertable_columns(request.table, quoted_list(request.columns))


def chosen(listed: Sequence[str], names: Sequence[str]) -> list[bool]:
    """For each column, whether an option such as FORCE_QUOTE lists it."""
    if missing := set(map(fold, listed)) - {"*", *map(fold, names)}:
        raise SqlError("42P10", f'column "{min(missing)}" is not referenced by COPY')
    return [bool({"*", fold(name)} & set(map(fold, listed))) for name in names]


def _names(tokens: Tokens) -> list[str]:
    if tokens.accept("*"):
        return ["*"]
    in_parentheses, names = tokens.accept("("), [tokens.name()]
    while tokens.accept(","):
        names.append(tokens.name())
    if in_parentheses:
        tokens.expect(")")
    return names


def _options(tokens: Tokens) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for item in tokens.group():
        option = statement_of(item).tokens()
        if (name := option.name()) in given:
            raise SqlError("42601", "conflicting or redundant options")
        given[name] = _names(option) if name.startswith("force_") else option.value() if option.peek() else "true"
        option.end()
    return given


def _old_options(tokens: Tokens) -> dict[str, Any]:
    given: dict[str, Any] = {}
    while word := tokens.choice(
        "binary", "csv", "header", "freeze", "force quote", "force not null", "force null", *_OLD_OPTIONS
    ):
        if word in ("binary", "csv"):
            given["format"] = word
        elif word in _OLD_OPTIONS:
            tokens.accept("as")
            given[word] = tokens.value()
        else:
            given[word.replace(" ", "_")] = _names(tokens) if word.startswith("force") else "true"
    return given


def _checked(given: dict[str, Any]) -> Options:
    given.pop("freeze", None)
    if re.sub("[^a-z0-9]", "", given.pop("encoding", "utf8").lower()) not in ("utf8", "unicode"):
        raise unsupported("COPY takes only the encoding UTF8")
    if unknown := given.keys() - Options.__annotations__:
        raise SqlError("42601", f'option "{min(unknown)}" not recognized')
    kind = given["format"] = given.get("format", "text").lower()
    if kind not in ("text", "csv", "binary"):
        raise SqlError("22023", f'COPY format "{kind}" not recognized')
    header = given.get("header", "false").lower()
    header = {"on": "true", "1": "true", "off": "false", "0": "false"}.get(header, header)
    if header not in ("true", "false", "match"):
        raise SqlError("42601", 'header requires a Boolean value or "match"')
    misplaced = {"text": _CSV_ONLY, "csv": (), "binary": (*_CSV_ONLY, "delimiter", "null")}[kind]
    if wrong := [name for name in misplaced if name in given] + ["header"] * (kind == "binary" and header != "false"):
        raise unsupported(f"COPY {wrong[0].upper()} cannot be used with the format {kind}")
    defaults = {"delimiter": ",", "null": "", "escape": given.get("quote", '"')} if kind == "csv" else {}
    options = Options(**{**defaults, **given, "header": header})
    if any(
        not re.fullmatch(r"[^\0\r\n\x80-\U0010ffff]", c) for c in (options.delimiter, options.quote, options.escape)
    ):
        raise SqlError("22023", "COPY delimiter, quote and escape must each be one ASCII character, and no line break")
    reserved = options.quote if kind == "csv" else "\\.abcdefghijklmnopqrstuvwxyz0123456789"
    if options.delimiter in reserved:
        raise SqlError("22023", f'COPY delimiter cannot be "{options.delimiter}"')
    if set(options.null) & {"\r", "\n", options.delimiter, options.quote if kind == "csv" else ""}:
        raise SqlError("22023", "COPY null cannot hold a line break, the delimiter or the quote")
    return options
