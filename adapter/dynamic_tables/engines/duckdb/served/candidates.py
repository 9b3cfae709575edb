"""Turns a write into a query for the rows that it may update or delete, out of the pieces of its own text.

DuckDB returns no old values from an UPDATE or a MERGE, so they are read beforehand. The write itself runs as written.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from dynamic_tables.engines.duckdb.served.effects import Effect
from dynamic_tables.engines.duckdb.served.tokens import Token, Tokens
from dynamic_tables.names import fold

Parameters = Sequence[Any] | Mapping[str, Any]


@dataclass(frozen=True)
class Matching:
    """The rows of `alias` in `{prefix} SELECT ... FROM {tables} WHERE {condition}`, some of them perhaps repeatedly."""

    prefix: str
    tables: str
    alias: str
    condition: str


@dataclass(frozen=True)
class Conflicting:
    """The rows that share a key with those that `{prefix} INSERT INTO <a table like it> {rows}` inserts."""

    prefix: str
    rows: str
    key: tuple[str, ...]
    """Empty where the statement leaves that to the table."""


class AnyRow:
    """Saving the old rows would cost more than comparing the table."""


def candidates_of(tokens: Tokens, effect: Effect) -> Matching | Conflicting | AnyRow | None:
    """None if it only inserts."""
    (target,), verb = effect.targets, tokens.word(effect.verb)
    prefix = tokens.text(0, effect.verb)
    if verb == "copy":
        return None
    if verb == "insert":
        return _conflicting(tokens, effect, prefix)
    if verb == "truncate":
        return AnyRow()
    after = tokens.find(target.stop, "set", "using", "where", "returning")
    table, alias = tokens.text(target.start, after), tokens.text(after - 1, after)
    if verb == "merge":
        if tokens.find(after, "matched by source") < len(tokens):
            return AnyRow()
        joined = tokens.text(after + 1, tokens.find(after, "when matched", "when not matched"))
        return Matching(prefix, f"{table}JOIN {joined}", alias, "TRUE")
    where = tokens.find(after, "where")
    if where == len(tokens):
        return AnyRow()
    others = tokens.find(after, "from" if verb == "update" else "using")
    tables = f"{table}, {tokens.text(others + 1, where)}" if others < where else table
    return Matching(prefix, tables, alias, tokens.text(where + 1, tokens.find(where, "returning")))


def _conflicting(tokens: Tokens, effect: Effect, prefix: str) -> Conflicting | AnyRow | None:
    start = effect.targets[0].stop
    replaces = tokens.words[effect.verb + 1 : effect.verb + 3] == ["or", "replace"]
    if not replaces and ("update" not in tokens.words or tokens.find(start, "do update") == len(tokens)):
        return None
    start += 2 * (tokens.word(start) == "as")
    end = tokens.find(start, "on conflict", "returning")
    key = tokens.all[end + 3 : tokens.find(end, ")")] if tokens.words[end : end + 3] == ["on", "conflict", "("] else []
    if any(token.word != "," for token in key[1::2]):
        return AnyRow()
    return Conflicting(prefix, tokens.text(start, end), tuple(token.name for token in key[::2]))


def numbered(tokens: Tokens) -> Tokens:
    """With `$1` for the first `?`, so that a piece of the text still says which parameters it takes."""
    numbers = count(1)
    pieces = [
        replace(token, text=f"${next(numbers)} {token.text[1:]}") if token.word == "?" else token
        for token in tokens.all
    ]
    return Tokens(pieces)


def parameters_in(tokens: Tokens, parameters: Parameters) -> dict[str, Any]:
    given = parameters if isinstance(parameters, Mapping) else {str(n): each for n, each in enumerate(parameters, 1)}
    used = {tokens.word(place + 1) for place, word in enumerate(tokens.words) if word == "$"}
    return {name: value for name, value in given.items() if fold(name) in used}


def without_parameters(tokens: Tokens) -> str:
    """It binds as the statement does, though no values are at hand."""

    def text(place: int, token: Token) -> str:
        return " NULL " if token.word == "$" else "" if tokens.word(place - 1) == "$" else token.text

    return "".join(text(place, token) for place, token in enumerate(tokens.all))
