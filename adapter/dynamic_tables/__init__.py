"""Dynamic tables: declare a query, and a refresh processes only what changed."""

from dynamic_tables.api import DynamicTables
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.results import Explanation, RefreshFailed, RefreshResult, Status, Verification

__all__ = [
    "DynamicTableError",
    "DynamicTables",
    "Explanation",
    "RefreshFailed",
    "RefreshResult",
    "Status",
    "Verification",
]
