"""Turns table names, model names and dbt's selectors into tables."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from dynamic_tables.catalog.graph import reachable, reversed_edges
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, fold, split_name
from dynamic_tables.reports.status import TableStatus

_GRAPH_OPERATORS = re.compile(r"(?:(\d{0,9})(\+))?(.+?)(?:(\+)(\d{0,9}))?", re.S)
_OUTSIDE_QUOTES = r'(?:"[^"]*"|[^{}])+'


class Selection:
    def __init__(self, tables: Sequence[TableStatus], target_schema: str | None = None) -> None:
        self._tables = {table.name: table for table in tables}
        self._inputs = {table.name: table.inputs for table in tables}
        self._readers = reversed_edges(self._inputs)
        self._target_schema = target_schema and fold(target_schema)

    def pick(self, selectors: Sequence[str], excluded: Sequence[str] = ()) -> list[TableName]:
        """Parents first. No selectors means all. Spaces join selections, and commas intersect them."""
        chosen = self._union(selectors) if selectors else set(self._tables)
        chosen -= self._union(excluded)
        return [name for name in self._tables if name in chosen]

    def _union(self, selectors: Sequence[str]) -> set[TableName]:
        chosen: set[TableName] = set()
        for selector in selectors:
            for term in _split(selector, r"\s"):
                chosen |= set.intersection(*map(self._with_relatives, _split(term, ",")))
        return chosen

    def _with_relatives(self, term: str) -> set[TableName]:
        match = _GRAPH_OPERATORS.fullmatch(term)
        assert match
        levels_up, up, body, down, levels_down = match.groups()
        found = self._matching(body) or (self._inputs_called(body) if down else set())
        if not found:
            raise ConfigError(self._not_found(body))
        ancestors = reachable(found, self._inputs, depth=float(levels_up or "inf")) if up else set()
        descendants = reachable(found, self._readers, depth=float(levels_down or "inf")) if down else set()
        return (found | ancestors | descendants) & self._tables.keys()

    def _matching(self, body: str) -> set[TableName]:
        tables = self._tables.values()
        if body.startswith("tag:"):
            return {table.name for table in tables if any(fnmatchcase(tag, body[4:]) for tag in table.tags)}
        if "*" in body and '"' not in body:
            return {t.name for t in tables if any(fnmatchcase(fold(word), fold(body)) for word in _spellings(t))}
        found = {table.name for table in tables if table.model == body} or _called(body, self._tables)
        if len(found) > 1:
            found = {name for name in found if name.key[1] == (self._target_schema or "main")} or found
        if len(found) > 1:
            raise ConfigError(f"{body} could be {' or '.join(sorted(name.sql for name in found))}. Name one in full.")
        for table in (self._tables[name] for name in found if self._target_schema and len(split_name(body)) == 1):
            if fold(table.target_schema) not in ("", self._target_schema):
                raise ConfigError(
                    f"{body} is a dynamic table only under another target. To mean that, write {table.name}."
                )
        return found

    def _inputs_called(self, body: str) -> set[TableName]:
        """`orders+` also makes sense if `orders` is a source, or a model of another kind."""
        return _called(body, (name for table in self._tables.values() for name in table.inputs))

    def _not_found(self, body: str) -> str:
        if body.startswith("tag:"):
            return f"No dynamic table has the tag {body[4:]}. Tags reach the database with `dbt run`."
        if re.match(r"@|[\w.]+:", body):
            return f"{body} is a kind of selector that only dbt knows. Use names, *, + or tag:."
        words = [word for table in self._tables.values() for word in _spellings(table)]
        guess = difflib.get_close_matches(body, words, n=1)
        advice = f"Did you mean {guess[0]}?" if guess else "`dbt-dynamic status` lists those that exist."
        return f"{body} is not a dynamic table. {advice}"


def _split(text: str, separator: str) -> list[str]:
    parts = re.findall(_OUTSIDE_QUOTES.format(separator), text)
    if not parts:
        raise ConfigError(f"{text!r} selects nothing. Give a table's name, or a selector such as +model.")
    return parts


def _spellings(table: TableStatus) -> list[str]:
    return [table.name.name, str(table.name), *filter(None, [table.model])]


def _called(text: str, names: Iterable[TableName]) -> set[TableName]:
    if re.match(r"@|[\w.]+:", text):
        return set()
    parts = tuple(map(fold, split_name(text)))
    return {name for name in names if parts in (name.key[-len(parts) :], (name.key[0], name.key[2]))}
