"""Capture under the server: each client's transaction logs its own changes, and a round drains the visible rows.

After a write that was not logged, the table is checked against a running checksum, and compared with its before-image
if that fails. The image takes each change as signed rows, so keeping it current needs no look-up.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from dynamic_tables.catalog.tracking import ServedMemo, Tracking
from dynamic_tables.engines.duckdb.capture.capture import Capture
from dynamic_tables.engines.duckdb.capture.tables.image_limits import most_followed, wants_image
from dynamic_tables.engines.duckdb.served.log_tables import LogTable
from dynamic_tables.engines.feed import Change, Unknown
from dynamic_tables.names import TableName, fold
from dynamic_tables.rules.changes import SIGN, SourceDelta
from dynamic_tables.rules.script import select, union_all

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

_SPARE_IMAGE_ROWS = 100_000


def can_be_logged(session: DuckDBSession, table: TableName) -> bool:
    """A transaction writes to one database, so a round could not drain a log in another."""
    is_here = table.key[0] == fold(session.database)
    sees_every_write = bool(session.served and session.served.sources.sees_every_write)
    return sees_every_write and is_here and not session.inspector.may_hide_row_ids(table)


class ServedCapture(Capture[ServedMemo]):
    memo_type = ServedMemo
    follows_database = True

    def start(self) -> None:
        self._drain(self._logs())
        self.tracking.rows, self.memo.checksum = self._totals()
        if self.memo.image_rows is not None or wants_image(self.consumers, self.tracking.rows):
            self._take_image()

    def add_consumer(self) -> None:
        if self.memo.image_rows is None and wants_image(self.consumers, self.tracking.rows):
            self._take_image()

    def poll(self) -> Change:
        logs = self._logs()
        change, is_whole = self._logged_change(logs)
        self._drain(logs)
        if not is_whole:
            return self._compared_with_image()
        self._add_to_image(change)
        return change

    def peek(self) -> Change:
        change, is_whole = self._logged_change(self._logs())
        return change if is_whole else self._difference_from_image()

    def recheck(self) -> Change:
        told = self.tracking.rows, self.memo.checksum
        self.tracking.rows, self.memo.checksum = self._totals()
        return None if (self.tracking.rows, self.memo.checksum) == told else self._compared_with_image()

    @classmethod
    def stop(cls, session: DuckDBSession, tracking: Tracking) -> None:
        # A client may be about to commit to it. The server drops it when it next starts.
        if not session.served:
            session.execute(f"DROP TABLE IF EXISTS {LogTable.of(session.database, tracking).sql}")

    def _logs(self) -> list[LogTable]:
        assert self.source.table
        own, served = LogTable.of(self.session.database, self.tracking), self.session.served
        return served.sources.logs(self.session, self.source.table, own) if served else [own]

    def _drain(self, logs: list[LogTable]) -> None:
        assert self.source.table
        for log in logs:
            self.session.execute(f"DELETE FROM {log.sql}")
        if self.session.served:
            self.session.served.sources.commits.drained(self.source.table, self.tracking.rows)

    def _totals(self) -> tuple[int, int]:
        return self.session.fetch(select(["count(*)", self.checksum(self.current())], self.relation))[0]

    def _take_image(self) -> None:
        image = select([*self.items, f"1 AS {SIGN}"], self.relation)
        self.memo.image_rows = self.session.execute(f"CREATE OR REPLACE TABLE {self.internal('image')} AS {image}")

    def _add_to_image(self, change: SourceDelta | None) -> None:
        if not change or self.memo.image_rows is None:
            return
        if self.memo.image_rows + change.count > 2 * self.tracking.rows + _SPARE_IMAGE_ROWS:
            self._take_image()
            return
        rows = select([*self.columns, SIGN], change.rows.relation)
        self.memo.image_rows += self.session.execute(f"INSERT INTO {self.internal('image')} {rows}")

    def _logged_change(self, logs: list[LogTable]) -> tuple[SourceDelta | None, bool]:
        """And whether that is all that changed."""
        tracking, memo = self.tracking, self.memo
        logged = f"({union_all(select([*self.columns, SIGN], log.sql) for log in logs)}) AS logged"
        sums = ["count(*)", f"coalesce(sum({SIGN}), 0)", self.checksum(self.stored(logged), SIGN)]
        ((count, growth, difference),) = self.session.fetch(select(sums, logged))
        change = self.netted(logged, growth) if count else None
        rows, checksum = tracking.rows + growth, memo.checksum + difference
        assert self.source.table
        is_logged = self.session.served and self.session.served.is_logged(self.source.table)
        tracking.rows, memo.checksum = (rows, checksum) if is_logged else self._totals()
        return change, (tracking.rows, memo.checksum) == (rows, checksum)

    def _compared_with_image(self) -> Change:
        change = self._difference_from_image()
        if isinstance(change, Unknown):
            self._take_image()
        else:
            self._add_to_image(change)
        return change

    def _difference_from_image(self) -> Change:
        script, image = self.script, self.internal("image")
        if self.memo.image_rows is None:
            return Unknown(f"{self.source} had a write that the server could not log, and no before-image")
        after = union_all([select(self.items, self.relation), select(self.columns, image, f"{SIGN} < 0")])
        before = script.view("rows before", select(self.columns, image, f"{SIGN} > 0"))
        most = most_followed(self.consumers, self.tracking.rows)
        differing = self.session.dialect.difference(
            script, script.view("rows after", after), before, self.columns, most
        )
        return self.netted(differing) if differing else Unknown(f"a large share of {self.source} changed", bulk=True)
