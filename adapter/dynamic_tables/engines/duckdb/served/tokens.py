"""A client's statement as DuckDB's own tokens, from which parts of its text can be cut unchanged."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import duckdb

from dynamic_tables.names import fold

UNICODE_SPACES = re.compile("[\xa0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]")
"""DuckDB takes every other character beyond ASCII for a letter."""
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


@dataclass(frozen=True, slots=True)
class Token:
    word: str
    """Folded. A name or a string keeps its quotes, so that it never equals a keyword."""
    text: str
    """As written, with the space and the comments that follow it."""
    depth: int
    """Of the brackets around it."""

    @property
    def name(self) -> str:
        quote = self.word[0]
        return self.word[1:-1].replace(quote * 2, quote) if quote in "\"'" else self.word


class Tokens:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self.all = tokens
        self.words = [token.word for token in tokens]

    def __len__(self) -> int:
        return len(self.all)

    def word(self, place: int) -> str:
        return self.words[place] if 0 <= place < len(self.words) else ""

    def outermost(self, start: int = 0) -> Iterator[int]:
        return (place for place in range(start, len(self)) if not self.all[place].depth)

    def find(self, start: int, *phrases: str) -> int:
        """Where the first of these stands outside all brackets, or else the end."""
        wanted = [phrase.split() for phrase in phrases]
        for place in self.outermost(start):
            is_operand = self.word(place - 1) in (".", "distinct")
            if not is_operand and any(self.words[place : place + len(words)] == words for words in wanted):
                return place
        return len(self)

    def end_of_name(self, start: int) -> int:
        """Just past a name of one or more parts."""
        while self.word(start + 1) == ".":
            start += 2
        return start + 1

    def text(self, start: int = 0, end: int | None = None) -> str:
        """It ends with a new line, since its last line may be a comment."""
        return "".join(token.text for token in self.all[start:end]) + "\n"


def statements_of(sql: str) -> list[Tokens]:
    # DuckDB's parser takes these for spaces, and its tokenizer does not. Both count bytes.
    plain = sql if sql.isascii() else UNICODE_SPACES.sub(lambda space: " " * len(space[0].encode()), sql)
    data, plain_data = sql.encode(), plain.encode()
    statements: list[list[Token]] = [[]]
    depth = 0
    for (start, kind), (end, _) in pairwise([*duckdb.tokenize(plain), (len(data), None)]):
        text, tokens = data[start:end].decode(), statements[-1]
        word = fold(data[start : start + len(plain_data[start:end].rstrip())].decode())
        if kind == duckdb.token_type.comment:
            tokens[-1:] = [Token(last.word, last.text + text, last.depth) for last in tokens[-1:]]
        elif word == ";" and not depth:
            statements.append([])
        else:
            step = _DEPTH.get(word, 0)
            tokens.append(Token(word, text, depth + min(step, 0)))
            depth += step
    return [Tokens(tokens) for tokens in statements if tokens]
