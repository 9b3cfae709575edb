"""Tells which tables would hold the database's lock for longer than the lags of others can bear."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.durations import Duration
from dynamic_tables.engines.engine import Lags
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName, fold
from dynamic_tables.refresh.cost import CostModel
from dynamic_tables.refresh.setbacks import AtomicRoundFailed

# The schedule's margin is at least a tenth of a lag.
_SHARE_OF_LAG = 0.1
_LEAST_SECONDS = 0.25
_INTERRUPT_EVERY_SECONDS = 0.02


class TooSlow(DynamicTableError):
    """A table's refresh was interrupted, so that it can run in a side round."""


class Patience:
    """How long each table may take under the lock."""

    def __init__(self, catalog: Catalog, runner_lags: Lags) -> None:
        # The runner's picture of this database may be out of date.
        elsewhere = {name: lag for name, lag in runner_lags.items() if name.key[0] != fold(catalog.database)}
        self._lags = sorted((elsewhere | lags_of(catalog.tables.values())).items(), key=lambda item: item[1])
        self._lineage = cache(lambda name: catalog.lineage([name]))

    def seconds(self, table: TableName) -> float | None:
        """None if every table with a lag would have to wait for it anyway."""
        lag = next((lag for name, lag in self._lags if table not in self._lineage(name)), None)
        return None if lag is None else max(lag * _SHARE_OF_LAG, _LEAST_SECONDS)


def lags_of(records: Iterable[Record]) -> dict[TableName, float]:
    configs = {record.name: record.definition.config for record in records}
    lags = {name: lag.seconds for name, config in configs.items() if isinstance(lag := config.target_lag, Duration)}
    return lags | {name: 0.0 for name, config in configs.items() if config.is_immediate}


def expected_seconds(record: Record, is_full: bool) -> float:
    progress = record.progress
    merges = progress.has_state and not (is_full or progress.pending or progress.costs.was_bulk)
    return CostModel(progress.costs).usual_merge_seconds if merges else (progress.costs.rebuild or (0, 0.0))[1]


@contextmanager
def interrupted_after(session: Session, seconds: float) -> Iterator[None]:
    """Raises TooSlow, unless the work ends first."""
    ended, is_overdue = threading.Event(), threading.Event()

    def watch() -> None:
        pause = seconds
        # An interrupt that falls between two statements is lost.
        while not ended.wait(pause):
            is_overdue.set()
            session.interrupt()
            pause = _INTERRUPT_EVERY_SECONDS

    watchdog = threading.Thread(target=watch, name="dynamic-tables-watchdog", daemon=True)
    watchdog.start()
    try:
        try:
            yield
        finally:
            ended.set()
            watchdog.join()
    except Exception as error:
        if isinstance(error, AtomicRoundFailed) or not is_overdue.is_set():
            raise
    # Also after work that came to its end, since an error that it passed over may have ended the transaction.
    if is_overdue.is_set():
        session.raise_if_cancelled()
        raise TooSlow
