"""Just enough of SQL's lexical rules to split statements, and to read those that DuckDB never sees."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dynamic_tables.engines.duckdb.served.tokens import UNICODE_SPACES
from dynamic_tables.names import fold
from dynamic_tables.server.errors import SqlError

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_AT_WORD_START = rf"(?<![{_LETTER}0-9$])"
_OPAQUE = re.compile(
    r"""(?=[-/'"$eE])(?:--[^\n\r]*|/\*|'(?:[^']++|'')*+'?|"(?:[^"]++|"")*+"?|"""
    rf"""{_AT_WORD_START}(?:[eE]'(?:[^'\\]++|\\.|'')*+'?|\$(?:[{_LETTER}][{_LETTER}0-9]*+)?\$))""",
    re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_BRACKET = re.compile(r"[(\[{]|([)\]}])")
_TOKEN = re.compile(r"""\s*('_*'|"_*"|[-+]?\d+(?:\.\d+)?(?!\w)|[\w$]+|\S)""")
_ESCAPE = re.compile(r"''|\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
PARAMETER = re.compile(rf"\$(?<![{_LETTER}0-9$]\$)([0-9]{{1,9}})")


def mask(sql: str) -> str:
    """The text in lower case, with comments as spaces, strings as '___' and quoted names as "___".

    It has the same length, so what a regular expression finds in it can be cut from the original.
    """
    pieces, at, sql = [], 0, sql if sql.isascii() else UNICODE_SPACES.sub(" ", sql)
    while found := _OPAQUE.search(sql, at):
        start, end, first = found.start(), found.end(), found[0][0]
        if first == "/":
            end = _end_of_comment(sql, start)
        elif first == "$":
            closing = sql.find(found[0], end)
            end = len(sql) if closing < 0 else closing + len(found[0])
        quote, size = '"' if first == '"' else "'", end - start
        pieces += [sql[at:start], " " * size if first in "-/" else f"{quote}{'_' * (size - 2)}{quote}"[:size]]
        at = end
    return fold("".join([*pieces, sql[at:]]))


def split(sql: str) -> Iterator[tuple[str, str]]:
    """Each statement that is not empty, and its mask."""
    at = 0
    for piece in mask(sql).split(";"):
        if masked := piece.strip():
            start = at + len(piece) - len(piece.lstrip())
            yield sql[start : start + len(masked)], masked
        at += len(piece) + 1


def groups(masked: str) -> Iterator[tuple[int, int]]:
    """Where the content of each outermost pair of brackets starts and ends."""
    depth = start = 0
    for bracket in _BRACKET.finditer(masked):
        if not bracket[1]:
            start, depth = start if depth else bracket.end(), depth + 1
        elif depth:
            depth -= 1
            if not depth:
                yield start, bracket.start()


def top_level(masked: str) -> str:
    """With spaces for everything in brackets."""
    pieces, at = [], 0
    for start, end in groups(masked):
        pieces += [masked[at:start], " " * (end - start)]
        at = end
    return "".join([*pieces, masked[at:]])


class Tokens:
    """Reads a statement from left to right."""

    def __init__(self, text: str, masked: str) -> None:
        self._text, self._masked, self._at = text, masked, 0

    def peek(self) -> str:
        """The next token's mask, which is empty at the end."""
        found = _TOKEN.match(self._masked, self._at)
        return found[1] if found else ""

    def accept(self, phrase: str) -> bool:
        start = self._at
        for word in phrase.split():
            if self.peek() != word:
                self._at = start
                return False
            self._next()
        return True

    def choice(self, *phrases: str) -> str | None:
        return next((phrase for phrase in phrases if self.accept(phrase)), None)

    def expect(self, *phrases: str) -> str:
        if not (phrase := self.choice(*phrases)):
            raise self.error()
        return phrase

    def name(self) -> str:
        if not re.match(r'"_+"|[^\W\d]', self.peek()):
            raise self.error()
        token = self._next()
        return token[1:-1].replace('""', '"') if token[0] == '"' else fold(token)

    def path(self) -> list[str]:
        names = [self.name()]
        while self.accept("."):
            names.append(self.name())
        return names

    def integer(self) -> int | None:
        return int(self._next()) if re.fullmatch(r"[-+]?[0-9]{1,18}", self.peek()) else None

    def value(self) -> str:
        """A string, a number or a name."""
        if self.peek().startswith("'"):
            return _string(self._next())
        return self._next() if re.match(r"[-+]?\d", self.peek()) else self.name()

    def group(self) -> list[str]:
        """The text of each item of a list in parentheses."""
        self.expect("(")
        start = self._at - 1
        end = next((start + end for _, end in groups(self._masked[start:])), None)
        if end is None:
            raise SqlError("42601", "syntax error at end of input")
        items, at, self._at = [], start + 1, end + 1
        for item in top_level(self._masked[at:end]).split(","):
            items.append(self._text[at : at + len(item)])
            at += len(item) + 1
        return items

    def rest(self) -> str:
        start, self._at = self._at, len(self._text)
        return self._text[start:]

    def end(self) -> None:
        if self.peek():
            raise self.error()

    def error(self) -> SqlError:
        return SqlError(
            "42601", f'syntax error at or near "{self._next()}"' if self.peek() else "syntax error at end of input"
        )

    def _next(self) -> str:
        found = _TOKEN.match(self._masked, self._at)
        assert found
        self._at = found.end()
        return self._text[found.start(1) : found.end()]


def _end_of_comment(sql: str, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise SqlError("42601", "unterminated /* comment")


def _string(token: str) -> str:
    quote = token[: token.index("$", 1) + 1] if token[0] == "$" else "'"
    content = token[token.index(quote) + len(quote) :]
    if not content.endswith(quote):
        raise SqlError("42601", "unterminated quoted string")
    content = content.removesuffix(quote)
    if token[0] in "eE":
        return _ESCAPE.sub(_unescaped, content)
    return content.replace("''", "'") if quote == "'" else content


def _unescaped(escape: re.Match[str]) -> str:
    octal, byte, code_point, other = escape.groups()
    if octal or byte or code_point:
        return chr(int(octal, 8) if octal else int(byte or code_point, 16))
    return _CONTROLS.get(other, other) if other else "'"
