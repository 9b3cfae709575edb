"""What DuckDB's functions and macros are, as far as the planner cares."""

from __future__ import annotations

import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dynamic_tables.catalog.graph import reachable
from dynamic_tables.errors import EngineError
from dynamic_tables.names import literal, quote
from dynamic_tables.plan.inspector import FunctionKind

Fetch = Callable[[str], list[tuple[Any, ...]]]

# The engine's own stability flag cannot name these: it also covers everything that reads the time zone.
CLOCK_FUNCTIONS = {
    *("now", "today", "current_date", "get_current_time", "get_current_timestamp", "transaction_timestamp"),
    *("current_localtime", "current_localtimestamp"),
}
CLOCK_KEYWORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
SESSION_KEYWORDS = {"current_user", "current_role", "session_user", "user", "current_schema", "current_catalog"}
PURE_TABLE_FUNCTIONS = {
    "range",
    "generate_series",
    "unnest",
    "json_each",
    "json_tree",
    "repeat",
    "repeat_row",
}
# DuckDB's own functions get their ids before any extension's, and those of a Python program after.
_QUERY = """
SELECT DISTINCT system.main.lower(function_name),
    function_type IN ('aggregate', 'macro', 'table_macro') OR stability = 'VOLATILE' AS is_special,
    function_type IN ('scalar', 'aggregate') AND coalesce(
        extension_name NOT IN ('core_functions', 'icu', 'json', 'parquet'),
        function_oid > min(function_oid) FILTER (extension_name IS NOT NULL) OVER ()
    ) AS is_foreign,
    extension_name, function_oid, function_type, stability = 'VOLATILE', internal,
    if(macro_definition IS NULL, [], parameters) AS macro_parameters, if(macro_definition IS NULL, [], parameter_types),
    macro_definition, [database_name, schema_name, function_name]
FROM duckdb_functions()
QUALIFY is_special OR is_foreign
ORDER BY internal, database_name, schema_name, len(macro_parameters), macro_definition
"""


@dataclass(frozen=True)
class Overload:
    type: str
    volatile: bool | None
    internal: bool
    parameters: list[str]
    parameter_types: list[str | None]
    body: str | None
    path: list[str]


@dataclass(frozen=True)
class Registrations:
    """Nothing shows a Python function's body, so it counts as the same only while it stays registered."""

    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    may_be_replaced: bool = True
    """Otherwise the same code registers the functions each time that the database is opened."""


class Functions:
    def __init__(self, fetch: Fetch, registrations: Registrations) -> None:
        self._fetch, self._registrations = fetch, registrations

    @cached_property
    def _listing(self) -> list[tuple[Any, ...]]:
        return self._fetch(_QUERY)

    @cached_property
    def _foreign(self) -> dict[str, tuple[str | None, int]]:
        return {name: (extension, oid) for name, _, is_foreign, extension, oid, *_ in self._listing if is_foreign}

    def foreign_stamps(self, name: str) -> list[str]:
        """For each Python or extension function behind the name: a text that differs once its results may."""
        return [f"{each} {self._stamp(*self._foreign[each])}" for each in self._foreign_behind(name)]

    def calls_python(self, name: str) -> bool:
        return any(not self._foreign[each][0] for each in self._foreign_behind(name))

    def _foreign_behind(self, name: str) -> list[str]:
        names = [name, *(called for macro in self.users_macros(name) for called in _words(macro.body))]
        return [each for each in names if each in self._foreign]

    def _stamp(self, extension: str | None, oid: int) -> str:
        if extension:
            found = f"SELECT extension_version FROM duckdb_extensions() WHERE extension_name = {literal(extension)}"
            return f"{extension} {self._fetch(found)}"
        return self._registrations.token + f" {oid}" * self._registrations.may_be_replaced

    @cached_property
    def _all(self) -> dict[str, list[Overload]]:
        overloads = defaultdict(list)
        for name, is_special, _, _, _, *details in self._listing:
            if is_special:
                overloads[name].append(Overload(*details))
        return dict(overloads)

    def macros(self, name: str) -> list[Overload]:
        return [overload for overload in self._all.get(name, ()) if overload.body is not None]

    def users_macros(self, name: str, seen: frozenset[str] = frozenset()) -> list[Overload]:
        """The user's macros of that name, and those that they call."""
        own = [macro for macro in self.macros(name) if not macro.internal and name not in seen]
        return own + [
            inner
            for macro in own
            for called in _words(macro.body)
            for inner in self.users_macros(called, seen | {name})
        ]

    def reached(self, sql: str) -> set[str]:
        """The names that the text may call, also through macros, DuckDB's own among them."""
        return reachable(_calls(sql), lambda name: _calls(self.bodies([name])))

    def bodies(self, names: Iterable[str]) -> str:
        return "\n".join(macro.body or "" for name in names for macro in self.macros(name))

    def users_bodies(self) -> dict[str, str]:
        """Of each of the user's macros, with all its overloads."""
        bodies = {name: [each.body or "" for each in self.macros(name) if not each.internal] for name in self._all}
        return {name: "\n".join(texts) for name, texts in bodies.items() if texts}

    def signatures(self, macro: Overload) -> str:
        """Each overload as it was declared. The catalog hides defaults, but the error for a wrong call lists them."""
        call = f"{'.'.join(map(quote, macro.path))}(_no_such_parameter := 1)"
        try:
            self._fetch(f"DESCRIBE {'FROM' if macro.type == 'table_macro' else 'SELECT'} {call}")
        except EngineError as error:
            return str(error).partition("Candidate macros: ")[2]
        return ""

    def defaults(self, macro: Overload) -> dict[str, str]:
        """The SQL of each default that can be read with certainty."""
        parameters = (rf'"?{re.escape(name)}"?(?: [^:]+?)??(?: := (.+))?' for name in macro.parameters)
        match = re.fullmatch(rf"[^(]+\({', '.join(parameters)}\)", self.signatures(macro))
        if not match or len(self.macros(macro.path[-1].lower())) > 1:
            return {}
        # The message has its runs of spaces closed up, within strings too.
        found = zip(macro.parameters, match.groups(), strict=True)
        return {name: text for name, text in found if text and not ("'" in text and " " in text)}

    def kind(self, name: str, arguments: int, seen: frozenset[str] = frozenset()) -> FunctionKind:
        overloads = self._all.get(name, [])
        if overloads and overloads[0].body is not None:
            hides = name not in seen and any(self._hides_something(macro, seen | {name}) for macro in self.macros(name))
            return FunctionKind.MACRO if hides or self._has_special_namesake(name) else FunctionKind.SCALAR
        if name in ("unnest", "unlist"):
            return FunctionKind.UNNEST
        if name in CLOCK_FUNCTIONS | CLOCK_KEYWORDS or (name, arguments) == ("age", 1):
            return FunctionKind.CLOCK
        if name == "count" or any(overload.type == "aggregate" for overload in overloads):
            return FunctionKind.AGGREGATE
        return (
            FunctionKind.VOLATILE if (overloads and name != "error") or name == "txid_current" else FunctionKind.SCALAR
        )

    def is_plain(self, expression: str, seen: frozenset[str] = frozenset()) -> bool:
        """Whether its value follows from its row alone."""
        return all(self.kind(word, 1, seen) is FunctionKind.SCALAR for word in _words(expression))

    def calls_foreign(self, expression: str) -> bool:
        return any(map(self.foreign_stamps, _words(expression)))

    def _has_special_namesake(self, macro: str) -> bool:
        """A call by that name may mean an aggregate, the clock or a volatile function, as only expanding it shows."""
        return macro in CLOCK_FUNCTIONS or any(overload.body is None for overload in self._all[macro])

    def _hides_something(self, macro: Overload, seen: frozenset[str]) -> bool:
        reads_table = re.search(r"\bSELECT\b", macro.body or "") and not macro.internal
        return macro.type == "table_macro" or bool(reads_table) or not self.is_plain(macro.body or "", seen)


def _calls(sql: str) -> set[str]:
    """As `_words`, of text that DuckDB has not tidied, so within strings and comments too."""
    return set(re.findall(r'(?<!\w)(\w+)"?\s*\(', sql.lower()))


def _words(sql: str | None) -> list[str]:
    """The functions that the text may call."""
    body = re.sub(r"'[^']*'", "''", sql or "").lower()
    called = re.findall(r'"([^"]+)"\(|(\w+)\(', body)
    return sorted({quoted or bare for quoted, bare in called} | (CLOCK_KEYWORDS & set(re.findall(r"\w+", body))))
