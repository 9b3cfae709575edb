"""Which tables of a round are refreshed under the lock, and which are put off for a side round."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.engine import Lags
from dynamic_tables.names import TableName
from dynamic_tables.refresh.access import Transaction
from dynamic_tables.refresh.slow_tables import Patience, expected_seconds, interrupted_after


class Triage:
    def __init__(self, transaction: Transaction, known_slow: set[TableName], runner_lags: Lags | None) -> None:
        """Without a runner's lags, only the tables that are known to be slow are put off."""
        self._transaction, self._session = transaction, transaction.session
        self._known_slow = known_slow
        self._patience = None if runner_lags is None else Patience(transaction.catalog, runner_lags)
        self.put_off: dict[TableName, Record] = {}
        """The slow tables and their dependents, parents first."""

    def is_slow(self, record: Record, is_full: bool) -> bool:
        if record.name in self._known_slow or self.has_put_off(record.inputs):
            return True
        if not (seconds := self._allowed_seconds(record)):
            return False
        return expected_seconds(record, is_full) > seconds or not self._session.can_interrupt(record)

    def has_put_off(self, names: Iterable[TableName]) -> bool:
        return not self.put_off.keys().isdisjoint(names)

    def watching(self, record: Record) -> AbstractContextManager[None]:
        """Raises TooSlow if the table's refresh outlasts the time that it is allowed."""
        if not (seconds := self._allowed_seconds(record)):
            return nullcontext()
        # A capture must run under the lock however long it takes, so it does not count.
        self._capture(record)
        return interrupted_after(self._session, seconds)

    def prepare_side_round(self, record: Record) -> None:
        """Does the part of its refresh that writes what tables share."""
        catalog = self._transaction.catalog
        catalog.add_reader(reader := catalog.as_reader(record, is_current=False))
        self._session.create_schema(record.name)
        self._capture(reader)

    def _allowed_seconds(self, record: Record) -> float | None:
        return self._patience.seconds(record.name) if self._patience else None

    def _capture(self, record: Record) -> None:
        for source, columns in record.plan.sources.items() if record.plan else ():
            if source.table not in self.put_off:
                with self._session.trace.phase("capture"):
                    self._transaction.feed.capture(record, source, list(columns))
