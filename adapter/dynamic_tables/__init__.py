"""Dynamic tables: declare a query, and a refresh processes only what changed."""

from dynamic_tables.api import DynamicTables
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.results import (
    AnalysisFailed,
    Explanation,
    RefreshFailed,
    RefreshResult,
    Statement,
    Status,
    Verification,
)

__all__ = [
    "AnalysisFailed",
    "DynamicTableError",
    "DynamicTables",
    "Explanation",
    "RefreshFailed",
    "RefreshResult",
    "Statement",
    "Status",
    "Verification",
]
