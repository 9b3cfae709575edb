"""What a round's failed attempts have shown, and so what its next one does differently."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from dynamic_tables.catalog.records import Record
from dynamic_tables.definition import DataTest
from dynamic_tables.errors import (
    Drift,
    DynamicTableError,
    EarlierQueryFails,
    EngineError,
    Held,
    TimedOut,
)
from dynamic_tables.names import TableName
from dynamic_tables.refresh.data_tests import DataTestBroke
from dynamic_tables.refresh.decide import Forced
from dynamic_tables.refresh.execute import Stage


class AtomicRoundFailed(DynamicTableError):
    def __init__(self, message: str, table: TableName | None = None, failed_tests: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.table, self.failed_tests = table, failed_tests


@dataclass
class Setbacks:
    is_atomic: bool
    slow: set[TableName] = field(default_factory=set)
    keeps_lock: bool = False
    """No table is put off, however slow."""
    order: dict[TableName, None] = field(default_factory=dict)
    """Of all tables, if all were asked for."""
    visited: dict[TableName, int] = field(default_factory=dict)
    """The tables that some attempt got through, each with its place among them."""
    fallbacks: dict[TableName, Forced] = field(default_factory=dict)
    errors: dict[TableName, str] = field(default_factory=dict)
    planning_obstacles: dict[TableName, str] = field(default_factory=dict)
    failing_earlier_queries: set[TableName] = field(default_factory=set)
    failed_tests: dict[TableName, list[str]] = field(default_factory=dict)
    broken_tests: dict[TableName, dict[DataTest, str]] = field(default_factory=lambda: defaultdict(dict))

    def note(self, record: Record, error: Exception, stage: Stage) -> None:
        """Each way to refresh falls back to a plainer one before the error is reported."""
        if isinstance(error, EarlierQueryFails):
            self.failing_earlier_queries.add(record.name)
        elif isinstance(error, DataTestBroke):
            self.broken_tests[record.name][error.test] = str(error)
        elif isinstance(error, Held):
            self.failed_tests[record.name] = error.tests
            self._fail(record, error, " Mend the data, or set on_test_failure to warn to see the rows.")
        elif isinstance(error, TimedOut):
            # A plainer way would only take longer.
            self._fail(record, error, " Allow it more time, or make its query cheaper.")
        elif stage is Stage.MERGING:
            reason = f"drift: {error}" if isinstance(error, Drift) else f"the incremental refresh failed ({error})"
            self.fallbacks[record.name] = Forced(reason, trusted=not isinstance(error, Drift))
        elif stage is Stage.REBUILDING_BY_PLAN and isinstance(error, EngineError):
            self.fallbacks[record.name] = Forced(f"its plan failed ({error}), so it ran as written", as_written=True)
        else:
            advice = " Fix the query or its data, and refresh again." if isinstance(error, EngineError) else ""
            self._fail(record, error, advice)

    def _fail(self, record: Record, error: Exception, advice: str) -> None:
        kept = " The table keeps its last good rows." if record.progress.filled else ""
        self.errors[record.name] = f"{record.name}: {str(error).rstrip('.')}.{advice}{kept}"
        if self.is_atomic:
            raise AtomicRoundFailed(
                self.errors[record.name], record.name, self.failed_tests.get(record.name, ())
            ) from None
