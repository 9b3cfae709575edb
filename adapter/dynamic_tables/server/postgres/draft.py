"""A statement's tokens, and edits to them. Whatever no edit touches stays as the client wrote it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from dynamic_tables.names import fold, quote
from dynamic_tables.server.lexer import Tokens

_TOKEN = re.compile(r"""'_*'|"_*"|\d+\.\d+|[\w$]+|::|<>|!=|[<>]=|\S""")
_CLAUSES = {"select", "from", "where", "group", "having", "order", "limit", "qualify", "window", "set", "values"}
_CLAUSES |= {"union", "intersect", "except", "returning", "delete"}
# A parenthesis after one of these does not hold a function's arguments.
_KEYWORDS = _CLAUSES | {"all", "and", "as", "between", "by", "case", "distinct", "else", "ilike", "in", "is", "join"}
_KEYWORDS |= {"like", "not", "on", "or", "then", "using", "when", "default"}
_AFTER_OUTPUT = {"", ",", *_CLAUSES}


class Draft:
    """Tokens are known by their place. A span is the places of its first and last."""

    def __init__(self, text: str, masked: str) -> None:
        found = list(_TOKEN.finditer(masked))
        self._text, self._bounds = text, [token.span() for token in found]
        self._keys = [token[0] for token in found]
        self._replaced: dict[int, str] = {}
        self._wraps: list[tuple[int, int, str, str]] = []
        self._aliases: dict[int, str] = {}
        self._places: dict[str, list[int]] = defaultdict(list)
        self._partners: dict[int, int] = {}
        self.parents: list[int] = []
        """The opening bracket around each token, or -1."""
        self.clauses: list[str] = []
        """The keyword that opens each token's clause, within the same brackets."""
        self._read_structure()

    def __getitem__(self, at: int) -> str:
        """The token's mask, which is empty outside the statement."""
        return self._keys[at] if 0 <= at < len(self._keys) else ""

    def find(self, *names: str) -> list[int]:
        """The places of words, quoted names or marks."""
        return sorted(at for name in names for at in self._places.get(name, ()))

    def matches(self, at: int, phrase: str) -> bool:
        return all(self[place] == word for place, word in enumerate(phrase.split(), at))

    def source(self, at: int, last: int | None = None) -> str:
        return self._text[self._bounds[at][0] : self._bounds[at if last is None else last][1]]

    def name(self, at: int) -> str:
        """Without quotes, in lower case. It is empty if the token is no name."""
        if self[at].startswith('"'):
            return fold(self.source(at)[1:-1].replace('""', '"'))
        return self[at] if re.match(r"[^\W\d]", self[at]) else ""

    def string(self, at: int) -> str | None:
        return Tokens(self.source(at), self[at]).value() if self[at].startswith("'") else None

    def partner(self, at: int) -> int:
        """The other bracket of the pair. One that has none is left for DuckDB to report."""
        return self._partners.get(at, at)

    def items(self, opening: int) -> Iterator[tuple[int, int]]:
        """The spans between the commas in a pair of brackets."""
        first, closing = opening + 1, self.partner(opening)
        for at in range(first, closing + 1):
            if at == closing or (self[at] == "," and self.parents[at] == opening):
                yield first, at - 1
                first = at + 1

    def operand_start(self, last: int) -> int:
        """Of the expression that ends here, and binds as tightly as a cast."""
        at = last
        while True:
            if self[at] in (")", "]"):
                at = self.partner(at)
                is_subscript = self[at] == "[" and self[at - 1] in (")", "]")
                if is_subscript or (self.name(at - 1) and self[at - 1] not in _KEYWORDS):
                    at -= 1
                    continue
            elif self[at] == "end":
                at = self._case_start(at)
            if at < 2 or self[at - 1] not in (".", "::"):
                return at
            at -= 2

    def is_table(self, at: int) -> bool:
        """Whether a name that starts here stands where FROM takes a table."""
        follows = self[at - 1] in ("from", "join", "lateral", ",", "(") and not self.matches(at - 2, "distinct from")
        return follows and self.clauses[at] == "from"

    def is_output(self, first: int, last: int) -> bool:
        """Whether the span is one whole column of the statement's result."""
        if self.parents[first] >= 0 or self.clauses[first] != "select":
            return False
        following = self[last + 1]
        has_alias = following == "as" or (bool(self.name(last + 1)) and self[last + 2] in _AFTER_OUTPUT)
        starts = self[first - 1] in ("select", "distinct", ",") or self.matches(
            self.partner(first - 1) - 2, "distinct on ("
        )
        return starts and (following in _AFTER_OUTPUT or has_alias)

    def name_output(self, first: int, last: int, name: str) -> None:
        """DuckDB would name the column after the text that we made of it."""
        if self.is_output(first, last) and self[last + 1] in _AFTER_OUTPUT:
            self._aliases[last] = name

    def replace(self, first: int, last: int, text: str) -> None:
        self._replaced |= dict.fromkeys(range(first, last + 1), "") | {first: text}

    def wrap(self, first: int, last: int, before: str, after: str) -> None:
        """Of two wraps of one span, the later is the outer."""
        self._wraps.append((first, last, before, after))

    def render(self) -> str:
        texts = dict(self._replaced)
        for first, last, before, after in sorted(self._wraps, key=lambda wrap: wrap[1] - wrap[0]):
            texts[first] = before + texts.get(first, self.source(first))
            texts[last] = texts.get(last, self.source(last)) + after
        for at, alias in self._aliases.items():
            texts[at] = f"{texts.get(at, self.source(at))} AS {quote(alias)}"
        pieces, end = [], 0
        for at in sorted(texts):
            # The spaces keep an edit from running into its neighbours.
            pieces += [self._text[end : self._bounds[at][0]], f" {texts[at]} " if texts[at] else " "]
            end = self._bounds[at][1]
        return "".join([*pieces, self._text[end:]])

    def _read_structure(self) -> None:
        stack, clause = [(-1, "")], ""
        for at, key in enumerate(self._keys):
            if key in (")", "]", "}") and len(stack) > 1:
                opening, clause = stack.pop()
                self._partners |= {opening: at, at: opening}
            elif key in _CLAUSES and self[at - 1] != "." and (key != "from" or self._opens_from(at, clause)):
                clause = key
            self.parents.append(stack[-1][0])
            self.clauses.append(clause)
            self._places["'" if key[0] == "'" else self.name(at) if key[0] == '"' else key].append(at)
            if key in ("(", "[", "{"):
                stack.append((at, clause))
                clause = "from" if key == "(" and self.is_table(at) else ""

    def _opens_from(self, at: int, clause: str) -> bool:
        """FROM also occurs in IS DISTINCT FROM, and among the arguments of functions such as extract."""
        return self[at - 1] != "distinct" and (clause in ("select", "delete", "set") or self[at - 1] in ("", "(", ")"))

    def _case_start(self, end: int) -> int:
        depth = 0
        for at in range(end, -1, -1):
            depth += {"end": 1, "case": -1}.get(self[at], 0)
            if not depth:
                return at
        return end
