"""A model's text as a whole."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise

from dynamic_tables.errors import ConfigError
from dynamic_tables.names import fold
from dynamic_tables.syntax.tokens import tokenize


def single_query(model: str, sql: object) -> str:
    """The text without a final semicolon."""
    if not isinstance(sql, str) or not sql.strip():
        raise ConfigError(f"{model}: the query is empty. Give one SELECT statement.")
    if ";" not in sql:
        return sql.strip()
    tokens = tokenize(sql)
    if tokens is None:
        raise ConfigError(f"{model}: the query has a quote or a comment that is not closed. Close it.")
    end = next((place for place, token in enumerate(tokens) if token.kind == "SEMICOLON"), len(tokens))
    if not end or any(token.kind != "SEMICOLON" for token in tokens[end:]):
        raise ConfigError(f"{model}: a dynamic table is exactly one SELECT statement. Move the others to hooks.")
    return sql[: tokens[end - 1].end].strip()


def bracketed(sql: str) -> str:
    """The query as a FROM item. Its last line may be a comment."""
    return f"(\n{sql}\n) AS model"


def same_tokens(first: str, second: str) -> bool:
    """Whether two texts differ only in spacing and comments."""
    return first == second or (bool(words := _words(first)) and words == _words(second))


def same_query(first: str, second: str) -> bool:
    """Whether they differ only in that, and in the case of words outside quotes."""
    if first == second:
        return True
    folded = [[fold(word) if word.isidentifier() else word for word in _words(sql)] for sql in (first, second)]
    return bool(folded[0]) and folded[0] == folded[1]


@dataclass(frozen=True)
class DottedName:
    parts: tuple[str, ...]
    start: int
    first_end: int
    """Where its first part ends in the text."""
    end: int
    is_quoted: bool
    follows_from: bool
    """It stands where a table does."""
    is_called: bool


def dotted_names(sql: str) -> list[DottedName]:
    """Those of several parts, and any that stands where a table does."""
    tokens, names, place = tokenize(sql) or [], [], 0
    kinds = [*(token.kind for token in tokens), None, None]
    while place < len(tokens):
        end = place
        while kinds[end + 1] == "DOT" and end + 2 < len(tokens):
            end += 2
        follows_from = kinds[place - 1] in ("FROM", "JOIN")
        if (end > place or follows_from) and kinds[place] not in ("STRING", "L_PAREN"):
            first, parts = tokens[place], tuple(token.text for token in tokens[place : end + 1 : 2])
            is_quoted = set(kinds[place : end + 1 : 2]) == {"IDENTIFIER"}
            is_called = kinds[end + 1] == "L_PAREN"
            span = first.start, first.end, tokens[end].end
            names.append(DottedName(parts, *span, is_quoted, follows_from, is_called))
        place = end + 1
    return names


def tables_named(sql: str) -> list[tuple[str, ...]]:
    """Without parsing: the names after FROM and JOIN, but for those that the text defines itself."""
    words = [fold(word.strip('"')) for word in _words(sql)]
    defined = {words[place] for place in range(len(words) - 2) if words[place + 1 : place + 3] == ["as", "("]}
    names = (name.parts for name in dotted_names(sql) if name.follows_from and not name.is_called)
    return [parts for parts in dict.fromkeys(names) if len(parts) > 1 or fold(parts[0]) not in defined]


def has_idle_order(sql: str) -> bool:
    """Whether it ends with an ORDER BY that chooses no rows, and so does nothing in a table."""
    if not re.search(r"\border\b", sql, re.I):
        return False
    outermost, depth = [], 0
    for word in map(fold, _words(sql)):
        depth += (word == "(") - (word == ")")
        outermost += [word] * (not depth)
    phrases = {*outermost, *map(" ".join, pairwise(outermost))}
    return "order by" in phrases and phrases.isdisjoint({"limit", "offset", "fetch", "distinct on"})


def _words(sql: str) -> list[str]:
    """A keyword such as GROUP BY is one token, with whatever space stands within it."""
    texts = (sql[token.start : token.end] for token in tokenize(sql) or ())
    return [word for text in texts for word in (text.split() if re.fullmatch(r"[A-Za-z\s]+", text) else [text])]
