"""The user's macros on the search path, which may shadow functions that a plan, a merge or a capture calls."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING

from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, fold

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

_CALLED = (
    *("count", "sum", "min", "max", "any_value", "list", "row_number", "rank", "first_value"),
    *("abs", "sign", "signbit", "round", "power", "sqrt", "least", "greatest"),
    *("hash", "encode", "create_sort_key", "repeat", "range", "row", "struct_pack", "list_value", "error"),
)
_QUERY = """SELECT database_name, schema_name, function_name FROM duckdb_functions()
WHERE NOT internal AND function_type = 'macro'"""
# Listing DuckDB's functions takes half as long as a small refresh.
_TRUSTED_SECONDS = 10


class ShadowingMacros:
    """Outlives a session."""

    def __init__(self) -> None:
        self._found: list[TableName] = []
        self._listed_at = -math.inf

    def check(self, session: DuckDBSession) -> None:
        if time.monotonic() - self._listed_at > _TRUSTED_SECONDS or self._in_the_way(session):
            self._found = [TableName(*parts) for parts in session.fetch(_QUERY)]
            self._listed_at = time.monotonic()
        if macro := self._in_the_way(session):
            raise ConfigError(
                f"the macro {macro} shadows DuckDB's own {fold(macro.name)}(), which a refresh needs. "
                "Rename the macro, then run a full refresh of any table that was refreshed while it had that name."
            )

    def on_path(self, session: DuckDBSession) -> dict[str, TableName]:
        """By folded name, as of the last check."""
        path = {tuple(map(fold, place)) for place in session.search_path}
        return {fold(macro.name): macro for macro in self._found if macro.key[:2] in path}

    def _in_the_way(self, session: DuckDBSession) -> TableName | None:
        return next((macro for name, macro in self.on_path(session).items() if name in _CALLED), None)
