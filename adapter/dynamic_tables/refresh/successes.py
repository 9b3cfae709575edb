"""The refreshes that a round got through, and what each leaves in the catalog."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.names import TableName
from dynamic_tables.refresh.request import Request
from dynamic_tables.results import RefreshResult


def one_result(first: RefreshResult, second: RefreshResult) -> RefreshResult:
    """Of a table that was refreshed twice."""
    return replace(
        max(second, first, key=lambda result: ("no_change", "incremental", "full").index(result.action)),
        rows_inserted=first.rows_inserted + second.rows_inserted,
        rows_deleted=first.rows_deleted + second.rows_deleted,
        started_at=first.started_at,
        seconds=first.seconds + second.seconds,
    )


@dataclass(frozen=True)
class _Success:
    record: Record
    result: RefreshResult
    earlier_data_time: float | None
    is_news: bool


class Successes:
    def __init__(self, catalog: Catalog, request: Request) -> None:
        self._catalog, self._request = catalog, request
        self._by_table: dict[TableName, _Success] = {}

    @property
    def records(self) -> dict[TableName, Record]:
        return {name: each.record for name, each in self._by_table.items()}

    def add(self, record: Record, result: RefreshResult, snapshot_time: float) -> None:
        progress = record.progress
        is_news = self._request.log_idle or result.action != "no_change" or bool(progress.failures)
        first = self._by_table.get(record.name)
        self._by_table[record.name] = (
            replace(first, result=one_result(first.result, result))
            if first
            else _Success(record, result, record.data_time, is_news)
        )
        if progress.filled:
            # A parent that was taken as it is may be older than this round.
            here, elsewhere = self._catalog.tables, self._request.elsewhere
            times = (here[name].data_time if name in here else elsewhere.get(name) for name in record.inputs)
            record.data_time = min([snapshot_time, *filter(None, times)])
        progress.failures, progress.failed_at, progress.last_error = 0, None, None

    def log(self, places: Mapping[TableName, int]) -> list[RefreshResult]:
        """Called as the round ends. Readers see no table's new rows before then, so that is when each lag peaks."""
        now, results = time.time(), []
        for each in sorted(self._by_table.values(), key=lambda each: places[each.record.name]):
            result = replace(each.result, lag_seconds=each.earlier_data_time and now - each.earlier_data_time)
            results.append(result)
            if each.is_news:
                self._catalog.log(each.record, result)
        return results
