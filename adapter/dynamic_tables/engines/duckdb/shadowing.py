"""The user's macros that share a name with another function, which a plan, a merge or a capture may call."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING

from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, fold

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

# Other functions are called as system.main.name.
_CALLED = (
    *("count", "sum", "min", "max", "any_value", "list", "row_number", "first_value", "abs", "signbit"),
    *("hash", "create_sort_key", "repeat", "row", "struct_pack", "list_value", "error"),
)
_QUERY = """WITH functions AS MATERIALIZED (
    SELECT database_name, schema_name, function_name, system.main.lower(function_name) AS name, internal, function_type
    FROM duckdb_functions())
SELECT DISTINCT database_name, schema_name, function_name FROM functions AS macros
WHERE NOT internal AND function_type IN ('macro', 'table_macro') AND EXISTS (
    FROM functions WHERE name = macros.name
        AND (database_name <> macros.database_name OR schema_name <> macros.schema_name))"""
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

    @property
    def names(self) -> set[str]:
        """Folded, as of the last check."""
        return {fold(macro.name) for macro in self._found}

    def _in_the_way(self, session: DuckDBSession) -> TableName | None:
        path = {tuple(map(fold, place)) for place in session.search_path}
        return next((macro for macro in self._found if macro.key[2] in _CALLED and macro.key[:2] in path), None)
