"""What the server must know of a statement before it runs it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from dynamic_tables.engines.duckdb.served.effects import RUNS_A_STRING
from dynamic_tables.engines.duckdb.served.tokens import UNICODE_SPACES
from dynamic_tables.names import fold
from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.lexer import PARAMETER, Tokens, mask, split, top_level
from dynamic_tables.server.postgres.rewrite import rewrite

LONGEST_CACHED = 16_384
DML = ("insert", "update", "delete", "merge")
_PIVOTS = {"pivot", "unpivot", "pivot_wider", "pivot_longer"}
_QUERIES = {"select", "from", "values", "table", "describe", "desc", "summarize", "show", "(", *_PIVOTS}
_ENDINGS = {"commit", "end", "rollback", "abort"}
_NOT_REWRITTEN = _ENDINGS | {"begin", "start", "savepoint", "release", "set", "reset", "discard", "deallocate"}
_NOT_REWRITTEN |= {"declare", "fetch", "move", "close", "prepare", "copy"}
_AFTER_WITH = re.compile(r"\)\s*(?!as\b|using\b)(\w+|\()")
_NESTED_WRITE = re.compile(r"[()]\s*(?:insert|update|delete|merge|truncate|copy)\b")
_NUMBER = re.compile(r"\b\d+|'_*'")
_OBJECT = re.compile(r"\w+\s+(?:(?:or|replace|temp|temporary|unique|persistent|local|recursive)\s+)*(\w+)")
_EXPLAIN = re.compile(r"explain\b\s*(?:analy[sz]e\b\s*)?(?:\((?![\s(]*(?:select|from|with|values)\b)[\w\s,']*\))?\s*")


@dataclass(frozen=True)
class Statement:
    text: str
    masked: str

    @cached_property
    def verb(self) -> str:
        """The first word, or for WITH that of the statement that follows the common table expressions."""
        word = self.tokens().peek()
        if word != "with":
            return word
        main = _AFTER_WITH.search(self.top_level)
        return main[1] if main else word

    @cached_property
    def top_level(self) -> str:
        return top_level(self.masked)

    @cached_property
    def shape(self) -> int:
        """The same for statements that differ only in their constants."""
        return hash(_NUMBER.sub("", self.masked))

    @cached_property
    def explained(self) -> Statement | None:
        prefix = _EXPLAIN.match(self.masked)
        return Statement(self.text[prefix.end() :], self.masked[prefix.end() :]) if prefix else None

    @property
    def is_query(self) -> bool:
        return self.verb in _QUERIES

    @property
    def may_follow_failure(self) -> bool:
        return self.verb in _ENDINGS or not self.text

    @cached_property
    def may_write(self) -> bool:
        if self.explained:
            return self.explained.may_write
        return not self.is_query or bool(_NESTED_WRITE.search(self.masked)) or RUNS_A_STRING in fold(self.text)

    @cached_property
    def has_returning(self) -> bool:
        return self.verb in DML and "returning" in self.masked and bool(re.search(r"\breturning\b", self.top_level))

    @cached_property
    def numbers(self) -> tuple[int, ...]:
        """Of its parameters, in order, each once."""
        if self.verb == "prepare":
            return ()
        numbers = sorted({int(number) for number in PARAMETER.findall(self.masked)})
        if wrong := [number for number in numbers if not 0 < number < 1 << 16]:
            raise SqlError("42P02", f"there is no parameter ${wrong[0]}")
        return tuple(numbers)

    def tokens(self) -> Tokens:
        return Tokens(self.text, self.masked)

    def substitute(self, replacement: Callable[[int], str]) -> str:
        """The text, with something in place of each parameter."""
        return self.replace(PARAMETER, lambda found: replacement(int(found[1])))

    def replace(self, pattern: re.Pattern[str], replacement: Callable[[re.Match[str]], str]) -> str:
        """The text, with something in place of each match in the mask."""
        pieces, at = [], 0
        for found in pattern.finditer(self.masked):
            pieces += [self.text[at : found.start()], replacement(found)]
            at = found.end()
        return "".join([*pieces, self.text[at:]])

    def tag(self, count: int | None) -> str:
        """Of CommandComplete. `count` is of the rows that it changed or returned."""
        verb = self.verb.upper()
        if self.is_query or (verb == "CREATE" and count is not None and re.search(r"\btable\b", self.masked[:40])):
            return f"SELECT {count}"
        if self.verb in (*DML, "copy"):
            return f"INSERT 0 {count or 0}" if verb == "INSERT" else f"{verb} {count or 0}"
        if verb in ("CREATE", "DROP", "ALTER") and (kind := _OBJECT.match(self.masked)):
            return f"{verb} {kind[1].upper()}"
        return "TRUNCATE TABLE" if verb == "TRUNCATE" else verb


EMPTY = Statement("", "")


def statement_of(text: str) -> Statement:
    """For text that the server has put together."""
    return Statement(text, mask(text))


def parse(sql: str) -> tuple[Statement, ...]:
    """A client's statements, each rewritten for DuckDB."""
    return _parse(sql) if len(sql) <= LONGEST_CACHED else _parse.__wrapped__(sql)


def parse_one(sql: str) -> Statement:
    statements = parse(sql)
    if len(statements) > 1:
        raise SqlError("42601", "cannot insert multiple commands into a prepared statement")
    return statements[0] if statements else EMPTY


@lru_cache(1024)
def _parse(sql: str) -> tuple[Statement, ...]:
    return tuple(_rewritten(Statement(text, masked)) for text, masked in split(sql))


def _with_plain_spaces(statement: Statement) -> Statement:
    """DuckDB replaces such spaces outside strings, but a quote in a comment, or an escaped one, makes it lose track."""

    def doubled(string: re.Match[str]) -> str:
        text = statement.text[string.start() : string.end()]
        return re.sub(r"\\.", lambda each: each[0].replace("\\'", "''"), text) if text[0] in "eE" else text

    pairs = zip(statement.replace(re.compile("'_*'"), doubled), statement.masked, strict=True)
    return statement_of("".join(" " if hidden == " " else shown for shown, hidden in pairs))


def _rewritten(statement: Statement) -> Statement:
    if not statement.text.isascii() and UNICODE_SPACES.search(statement.text):
        statement = _with_plain_spaces(statement)
    text = statement.text if statement.verb in _NOT_REWRITTEN else rewrite(statement.text, statement.masked)
    return statement if text == statement.text else statement_of(text)
