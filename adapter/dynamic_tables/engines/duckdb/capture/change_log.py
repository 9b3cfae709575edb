"""The changes of one source that some consumer has still to read.

This round's change stays in a temporary table. It is written to the log only if a consumer missed the round.
"""

from __future__ import annotations

import time
from collections.abc import Sequence

from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.duckdb.capture.comparison import layout_of, netted, rows_in
from dynamic_tables.engines.feed import Change, Unknown
from dynamic_tables.engines.session import Session
from dynamic_tables.rules.changes import SIGN, SourceDelta, SourceRows
from dynamic_tables.rules.script import Script, select, union_all

_ALWAYS_KEPT_ROWS = 1_000_000


class ChangeLog:
    def __init__(self, session: Session, tracking: Tracking) -> None:
        self._session = session
        self._tracking = tracking
        self._table = session.internal(f"source_{tracking.id}_log")
        self._latest: SourceDelta | None = None
        self._latest_columns: list[str] = []

    def add(self, change: Change) -> None:
        tracking = self._tracking
        if not change:
            return
        self.store()
        tracking.version += 1
        if isinstance(change, Unknown):
            self._forget(change)
            return
        self._latest, self._latest_columns = change, [name for name, _ in tracking.columns]
        if not change.inserts_only:
            tracking.last_deletion = tracking.version

    def since(self, cursor: int | None, columns: Sequence[str]) -> Change:
        tracking = self._tracking
        if cursor == tracking.version:
            return None
        if cursor is None:
            return Unknown(f"{tracking.label} is a new input")
        if cursor < tracking.floor:
            return Unknown(tracking.floor_reason, tracking.floor_is_bulk)
        if self._latest and cursor == tracking.version - 1:
            return self._latest
        layout = {name: column for name, column in layout_of(tracking.columns).items() if name in columns}
        arms = [select([*layout.values(), SIGN], self._table, f"_version > {cursor}")]
        if self._latest:
            arms.append(select([*map(self._latest.rows.column, layout), SIGN], self._latest.rows.relation))
        unread, inserts_only = f"({union_all(arms)}) AS unread", cursor >= tracking.last_deletion
        if not inserts_only and cursor < tracking.version - 1:
            # A bad value that came and went would otherwise fail the consumer's casts.
            return netted(Script(self._session), unread, layout)
        ((count,),) = self._session.fetch(select(["count(*)"], unread))
        return SourceDelta(rows_in(unread, layout), count, inserts_only)

    def widen(self, source: SourceRows) -> None:
        """Adds the newly captured columns. No reader of the rows already logged needs them."""
        self.store()
        if self._tracking.logged_rows:
            items = [f"{source.column(name)} AS c{place}" for place, (name, _) in enumerate(self._tracking.columns)]
            widened = f"{select(items, source.relation, 'FALSE')} UNION ALL BY NAME FROM {self._table}"
            self._session.execute(f"CREATE OR REPLACE TABLE {self._table} AS {widened}")

    def store(self) -> None:
        tracking, latest = self._tracking, self._latest
        if not latest:
            return
        items = [f"{latest.rows.column(name)} AS c{place}" for place, name in enumerate(self._latest_columns)]
        items += [
            SIGN,
            f"CAST({tracking.version} AS BIGINT) AS _version",
            f"CAST({time.time()} AS DOUBLE) AS _logged_at",
        ]
        verb = (
            f"INSERT INTO {self._table} BY NAME"
            if tracking.logged_rows
            else f"CREATE OR REPLACE TABLE {self._table} AS"
        )
        tracking.logged_rows += self._session.execute(f"{verb} {select(items, latest.rows.relation)}")
        self._latest = None

    def keep_for(self, cursors: list[int]) -> None:
        tracking = self._tracking
        oldest = min((cursor for cursor in cursors if cursor >= tracking.floor), default=tracking.version)
        if oldest == tracking.version:
            self._clear()
            return
        self.store()
        tracking.logged_rows -= self._session.execute(f"DELETE FROM {self._table} WHERE _version <= {oldest}")
        if tracking.logged_rows > max(_ALWAYS_KEPT_ROWS, 4 * tracking.rows):
            self._forget(Unknown(f"the unread changes of {tracking.label} had grown to several times its size"))

    def expire(self) -> None:
        tracking = self._tracking
        ttl = tracking.config.binlog_ttl if tracking.logged_rows else None
        if not ttl:
            return
        ((expired,),) = self._session.fetch(
            select(["max(_version)"], self._table, f"_logged_at < {time.time() - ttl.seconds}")
        )
        if expired:
            tracking.logged_rows -= self._session.execute(f"DELETE FROM {self._table} WHERE _version <= {expired}")
            tracking.floor, tracking.floor_is_bulk = expired, False
            tracking.floor_reason = f"the log of {tracking.label} expired: it fell more than binlog_ttl ({ttl}) behind"

    def _forget(self, unknown: Unknown) -> None:
        tracking = self._tracking
        tracking.floor, tracking.floor_reason, tracking.floor_is_bulk = (
            tracking.version,
            unknown.reason,
            unknown.bulk,
        )
        self._clear()

    def _clear(self) -> None:
        self._latest = None
        if self._tracking.logged_rows:
            self._session.execute(f"DROP TABLE IF EXISTS {self._table}")
            self._tracking.logged_rows = 0
