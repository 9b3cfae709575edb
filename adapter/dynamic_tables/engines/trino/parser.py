"""sqlglot's parser, set up to change nothing: calls stay calls, and literals and types keep their text."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlglot import exp
from sqlglot.dialects.trino import Trino
from sqlglot.errors import SqlglotError
from sqlglot.parsers.trino import TrinoParser
from sqlglot.tokens import TokenType

from dynamic_tables.errors import Unsupported
from dynamic_tables.names import quote
from dynamic_tables.syntax.expressions import Call
from dynamic_tables.syntax.queries import Parts

_LITERAL_TYPES = {"DATE", "TIME", "TIMESTAMP", "DECIMAL", "REAL", "DOUBLE", "BIGINT", "INTEGER", "VARCHAR", "CHAR"}
_LITERAL_TYPES |= {"SMALLINT", "TINYINT", "BOOLEAN", "JSON", "UUID", "IPADDRESS"}
_ACTS = re.compile(r"current_\w+|localtime(stamp)?|tablesample")
_KEYWORD_SYNTAX = ("CAST", "TRY_CAST", "EXTRACT")


class Written(exp.Expression):
    """A literal with a type before it."""


class _Dialect(Trino):
    INDEX_OFFSET = 0


class _Parser(TrinoParser):
    FUNCTIONS = {}
    FUNCTION_PARSERS = {name: TrinoParser.FUNCTION_PARSERS[name] for name in _KEYWORD_SYNTAX}
    NO_PAREN_FUNCTIONS = {}
    NO_PAREN_FUNCTION_PARSERS = {name: TrinoParser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("ANY", "CASE")}
    ADD_JOIN_ON_TRUE = False

    def _parse_type(self, *args: Any, **options: Any) -> Any:
        first, word = self._curr, self._word(0)
        if word == "INTERVAL" and (self._is_string(1) or (self._word(1) in ("+", "-") and self._is_string(2))):
            length = 3 if self._is_string(1) else 4
            self._advance(length + 2 * (self._word(length) == "TO"))
        elif word in _LITERAL_TYPES and self._is_string(1):
            self._advance(2)
        elif word in ("ROW", "ARRAY", "MAP", "DATE") and self._word(1) == "(":
            return self._parse_column_ops(self._parse_function(anonymous=True, any_token=True))
        else:
            return super()._parse_type(*args, **options)
        return Written(this=self.sql[first.start : self._prev.end + 1])

    def _parse_function_call(self, *args: Any, **options: Any) -> Any:
        if self._word(0) in ("SUBSTRING", "POSITION", "TRIM") and self._has_keyword_arguments():
            name = self._word(0)
            self._advance(2)
            call = TrinoParser.FUNCTION_PARSERS[name](self)
            self._match_r_paren()
            return call
        return super()._parse_function_call(*args, **options)

    def _parse_types(self, *args: Any, **options: Any) -> Any:
        return self._spanned(super()._parse_types, args, options)

    def _parse_select(self, *args: Any, **options: Any) -> Any:
        return self._spanned(super()._parse_select, args, options)

    def _spanned(self, parse: Any, args: Any, options: Any) -> Any:
        first = self._curr
        if node := parse(*args, **options):
            node.meta["span"] = (first.start, self._prev.end + 1)
        return node

    def _word(self, ahead: int) -> str:
        """As written, so a quoted name is no keyword."""
        tokens = self._tokens[self._index + ahead : self._index + ahead + 1]
        return self.sql[tokens[0].start : tokens[0].end + 1].upper() if tokens else ""

    def _is_string(self, ahead: int) -> bool:
        return self._word(ahead).startswith("'")

    def _has_keyword_arguments(self) -> bool:
        depth = 0
        for ahead in range(1, len(self._tokens) - self._index):
            word = self._word(ahead)
            depth += (word == "(") - (word == ")")
            if not depth or (depth == 1 and word in ("FROM", "IN")):
                return bool(depth)
        return False


def parse(sql: str) -> exp.Expr:
    dialect = _Dialect()
    try:
        tree = _Parser(dialect=dialect).parse(dialect.tokenize(sql), sql)[0]
    except SqlglotError:
        tree = None
    if tree is None:
        raise Unsupported("it has syntax that the planner cannot read")
    return tree


def has_balanced_brackets(sql: str) -> bool:
    try:
        kinds = [token.token_type for token in _Dialect().tokenize(sql)]
    except SqlglotError:
        return False
    depths = [0, *itertools.accumulate((kind == TokenType.L_PAREN) - (kind == TokenType.R_PAREN) for kind in kinds)]
    return min(depths) == depths[-1] == 0


def is_common_word(name: str) -> bool:
    """A keyword, or a function that sqlglot knows."""
    known = (TrinoParser.FUNCTIONS, TrinoParser.FUNCTION_PARSERS, Trino.tokenizer_class.KEYWORDS)
    return any(name.upper() in names for names in known)


def table_parts(table: exp.Table) -> Parts:
    return tuple(part.name.lower() for part in table.parts)


@dataclass(frozen=True)
class VerbatimText:
    """The stretch of `text` that one query was read from."""

    text: str
    node: exp.Expr

    def tables(self) -> list[Parts]:
        return list(dict.fromkeys(map(table_parts, self._tables())))

    def calls(self) -> list[Call]:
        """With the words that act as calls: current_date has no brackets, and TABLESAMPLE is as random as any."""
        words = [token.text.lower() for token in self._tokens() if token.token_type != TokenType.STRING]
        calls = []
        for place, (word, after) in enumerate(itertools.pairwise([*words, ""])):
            if after == "(" and words[place - 1] == ".":
                calls.append(Call(word, qualifier=(words[place - 2],)))
            elif (after == "(" and word.isidentifier()) or _ACTS.fullmatch(word):
                calls.append(Call(word))
        return list(dict.fromkeys(calls))

    def table_functions(self) -> list[str]:
        is_call = (not isinstance(table.this, exp.Identifier) for table in self.node.find_all(exp.Table))
        has_keyword = any(token.token_type == TokenType.TABLE for token in self._tokens())
        return ["table"] * (has_keyword or any(is_call))

    def sql(self, tables: Mapping[Parts, str]) -> str:
        place, end = self.node.meta["span"]
        pieces = []
        for table in sorted(self._tables(), key=lambda table: table.this.meta["start"]):
            alias = "" if table.alias else f" AS {quote(table.name)}"
            pieces += [self.text[place : table.parts[0].meta["start"]], tables[table_parts(table)], alias]
            place = table.this.meta["end"] + 1
        return "".join([*pieces, self.text[place:end]])

    def _tokens(self) -> list[Any]:
        return _Dialect().tokenize(self.text[slice(*self.node.meta["span"])])

    def _tables(self) -> list[exp.Table]:
        named = (table for table in self.node.find_all(exp.Table) if isinstance(table.this, exp.Identifier))
        tables = [table for table in named if table.db or not self._is_own_cte(table)]
        if not all("start" in part.meta for table in tables for part in table.parts):
            raise Unsupported("it names a table in a way that the planner cannot read")
        return tables

    def _is_own_cte(self, table: exp.Table) -> bool:
        node: exp.Expr = table
        while node is not self.node and (parent := node.parent):
            if isinstance(parent, exp.With):
                visible = parent.expressions[: (node.index or 0) + bool(parent.args.get("recursive"))]
            else:
                clause = parent.args.get("with_")
                visible = clause.expressions if clause and clause is not node else []
            if any(cte.alias.lower() == table.name.lower() for cte in visible):
                return True
            node = parent
        return False
