"""What kind of function a call names."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

from dynamic_tables.engines.trino.client import Client, Rejected
from dynamic_tables.engines.trino.parser import is_common_word
from dynamic_tables.names import quote
from dynamic_tables.plan.inspector import FunctionKind
from dynamic_tables.syntax.expressions import Call

CLOCK_KEYWORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_VOLATILE = {"rand", "random", "shuffle", "uuid", "tablesample"}
_PATH_ENTRY = re.compile(r'(?:"[^"]*"|[^,"])+')


@dataclass
class ServerFunctions:
    """What is known of the functions that the server and its plugins bring. They change only when it restarts."""

    is_aggregate: dict[str, bool] = field(default_factory=lambda: {"listagg": True})  # Its syntax defeats the probe.
    volatile: set[str] | None = None


class Functions:
    def __init__(self, client: Client, known: ServerFunctions) -> None:
        self._client, self._known = client, known

    def kind(self, call: Call) -> FunctionKind:
        """A catalog's function can be replaced, or read the clock, and not every Trino shows its body."""
        if call.qualifier:
            return FunctionKind.MACRO
        if call.name == "now" or call.name in CLOCK_KEYWORDS:
            return FunctionKind.CLOCK
        if call.name in self._on_path:
            return FunctionKind.MACRO
        if self._is_volatile(call.name):
            return FunctionKind.VOLATILE
        if call.name not in self._known.is_aggregate:
            self._known.is_aggregate[call.name] = self._is_aggregate(call.name)
        return FunctionKind.AGGREGATE if self._known.is_aggregate[call.name] else FunctionKind.SCALAR

    @cached_property
    def _on_path(self) -> set[str]:
        """The functions of catalogs that a bare name can call."""
        ((path,),) = self._client.fetch("SELECT current_path")
        schemas = filter(str.strip, _PATH_ENTRY.findall(path))
        return {row[0].lower() for schema in schemas for row in self._client.fetch(f"SHOW FUNCTIONS FROM {schema}")}

    def _is_volatile(self, name: str) -> bool:
        """SHOW FUNCTIONS takes seconds, so it is asked only about a name that a plugin may have added."""
        if name in _VOLATILE or is_common_word(name):
            return name in _VOLATILE
        if self._known.volatile is None:
            self._known.volatile = {
                function.lower()
                for function, _, arguments, _, is_deterministic, _ in self._client.fetch("SHOW FUNCTIONS")
                if not is_deterministic and "function(" not in arguments  # It says that of all that take a lambda.
            }
        return name in self._known.volatile

    def _is_aggregate(self, name: str) -> bool:
        """Trino refuses one in WHERE before it looks at the arguments."""
        try:
            self._client.run(f"SELECT 1 WHERE {quote(name)}(no_such_column)")
        except Rejected as error:
            if not error.is_about_statement:
                raise
            return error.name == "EXPRESSION_NOT_SCALAR"
        return False
