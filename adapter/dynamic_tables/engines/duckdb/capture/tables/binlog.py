"""Capture by triggers: writers log their own changes, so the cost follows the change and not the table.

A round drains the log's visible rows. No position serves as a cursor, so a transaction may commit however late.

The log can be wrong in three ways. A transaction that began before the triggers existed does not fire them.
UPDATE ... FROM logs a row once for each of its matches. And an UPDATE to an equal value, such as from 1 month to
30 days, is logged but may not be stored. Where one of these may have happened, and only there, the table is scanned
and compared with a running checksum. So it is where the server has seen two writers of the table at once.
"""

from __future__ import annotations

import re
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, cast

from dynamic_tables.catalog.codec import BINLOG
from dynamic_tables.catalog.tracking import BinlogMemo, Tracking
from dynamic_tables.engines.duckdb.capture.capture import Capture
from dynamic_tables.engines.duckdb.capture.tables.triggers import Triggers
from dynamic_tables.engines.duckdb.hashing import identity
from dynamic_tables.engines.feed import Change, Unknown
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.errors import EngineError
from dynamic_tables.names import quote
from dynamic_tables.rules.changes import SIGN, SourceDelta
from dynamic_tables.rules.script import select
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

_NETTED_ROWS = 5000
_HAS_EQUAL_VALUES = re.compile(r"\b(FLOAT|DOUBLE|INTERVAL)\b")
_UNDO_BYTES = "SELECT memory_usage_bytes FROM duckdb_memory() WHERE tag = 'TRANSACTION'"


class _LogTotals(NamedTuple):
    rows: int
    growth: int
    checksum: int
    updates: int
    source_rows: int


class BinlogCapture(Capture[BinlogMemo]):
    memo_type = BinlogMemo
    follows_database = True
    _drained: str | None = None

    def start(self) -> None:
        assert self.source.table
        memo = self.memo
        # An open transaction may still write to the earlier log, and would fail if that were dropped now.
        memo.generation += 1
        extra = [f"1 AS {SIGN}", "CAST(NULL AS UBIGINT) AS _updated_row", "now() AS _logged_at"]
        self.session.execute(f"CREATE TABLE {self._log} AS {select([*self.items, *extra], self.relation, 'FALSE')}")
        Triggers(self.session, self.tracking.id).create(self.source.table, self.items, self._log_for_writers())
        self.tracking.rows, memo.checksum = self.session.fetch(self._source_totals())[0]
        self.session.execute(f"CREATE OR REPLACE TABLE {self.internal('doubts')} AS SELECT TRUE AS older_transactions")
        memo.on_probation = True
        self.session.after_commit.append(self._end_probation)

    def poll(self) -> Change:
        triggers = Triggers(self.session, self.tracking.id)
        if not triggers.are_intact():
            self.start()
            return Unknown(f"the triggers on {self.source} were lost, as when a table is replaced")
        if self.source.table and triggers.name_another_database():
            triggers.create(self.source.table, self.items, self._log_for_writers())
        self.trim(self.session, self.tracking)
        log = self._read_log()
        self._drained = self._log if log.rows else None
        if ttl := self.memo.expired_ttl:
            self.memo.expired_ttl = None
            return self._start_over(f"the log of {self.source} expired: it fell more than binlog_ttl ({ttl}) behind")
        fault = self._fault(log, self._is_on_probation())
        return self._start_over(fault) if fault else self._logged_change(log)

    def peek(self) -> Change:
        log = self._read_log()
        fault = self._fault(log, self.memo.on_probation or not Triggers(self.session, self.tracking.id).are_intact())
        return Unknown(fault) if fault else self._logged_change(log)

    def finish(self) -> None:
        if self._drained:
            self.session.execute(f"DELETE FROM {self._drained}")

    @classmethod
    def trim(cls, session: DuckDBSession, tracking: Tracking) -> None:
        if ttl := tracking.config.binlog_ttl:
            expired = f"epoch(_logged_at) < {time.time() - ttl.seconds}"
            if session.execute(f"DELETE FROM {session.internal(_log_name(tracking))} WHERE {expired}"):
                cast(BinlogMemo, tracking.memo).expired_ttl = str(ttl)

    @classmethod
    def stop(cls, session: DuckDBSession, tracking: Tracking) -> None:
        Triggers(session, tracking.id).drop()

    @property
    def _log(self) -> str:
        return self.session.internal(_log_name(self.tracking))

    def _log_for_writers(self) -> str:
        """A writer resolves this name by its own search path. Without the database's, the file can be renamed."""
        paths = [consumer.definition.settings.get("search_path", []) for consumer in self.consumers]
        is_default_database = all(any(not database for database, _ in path) for path in paths)
        return f"{INTERNAL_SCHEMA}.{quote(_log_name(self.tracking))}" if is_default_database else self._log

    def _read_log(self) -> _LogTotals:
        """Adds the logged change to what is known of the source."""
        totals = ["count(*)", f"coalesce(sum({SIGN}), 0)", self.checksum(self.stored(self._log), SIGN)]
        totals += ["count(_updated_row)", f"(SELECT count(*) FROM {self.relation})"]
        log = _LogTotals(*self.session.fetch(select(totals, self._log))[0])
        self.tracking.rows += log.growth
        self.memo.checksum += log.checksum
        return log

    def _logged_change(self, log: _LogTotals) -> SourceDelta | None:
        if not (log.growth or log.checksum):
            return None
        # Netting drops a bad value that came and went. The rules net a large change themselves, after filtering it.
        if abs(log.growth) < log.rows <= _NETTED_ROWS:
            return self.netted(self._log, log.growth)
        return SourceDelta(self.stored(self._log), log.rows, inserts_only=log.growth == log.rows)

    def _fault(self, log: _LogTotals, may_miss_writes: bool) -> str | None:
        """Why the log is not the source's change, if it is not."""
        doubt = self._doubt_about_writers(log) or self._doubt_about_updates(log.updates)
        if log.source_rows == self.tracking.rows and (not (doubt or may_miss_writes) or self._adds_up()):
            return None
        cause = doubt or "a write did not fire its triggers"
        return f"the binlog of {self.source} did not add up to its rows: {cause}"

    def _doubt_about_writers(self, log: _LogTotals) -> str | None:
        served, table = self.session.served, self.source.table
        is_contested = log.rows > log.growth and served and table and served.is_contested(table)
        return "two transactions changed one row" if is_contested else None

    def _doubt_about_updates(self, updates: int) -> str | None:
        if updates > 1 and updates > self.session.inspector.value(select(["count(DISTINCT _updated_row)"], self._log)):
            return "an UPDATE matched a row twice"
        if updates and self._may_hold_equal_values():
            return "an UPDATE to an equal value was not stored"
        return None

    def _may_hold_equal_values(self) -> bool:
        """Whether the log may hold two values of a column that are equal but not identical."""
        columns = [column for column in self.columns if _HAS_EQUAL_VALUES.search(column.type)]
        # Each field of a struct is updated by itself, so that comparing whole values would not tell.
        if any(column.type.startswith(("STRUCT", "UNION")) for column in columns):
            return True
        tests = [
            f"count(DISTINCT row({column})) < count(DISTINCT row({listed(identity([column], collated=False))}))"
            for column in columns
        ]
        return bool(tests) and any(self.session.fetch(select(tests, self._log))[0])

    def _adds_up(self) -> bool:
        return self.session.fetch(self._source_totals()) == [(self.tracking.rows, self.memo.checksum)]

    def _start_over(self, reason: str) -> Unknown:
        self.tracking.rows, self.memo.checksum = self.session.fetch(self._source_totals())[0]
        return Unknown(reason)

    def _source_totals(self) -> str:
        return select(["count(*)", self.checksum(self.current())], self.relation)

    def _is_on_probation(self) -> bool:
        """Whether a transaction from before the triggers may have written since the last round."""
        memo = self.memo
        if memo.on_probation and not self.session.fetch(f"FROM {self.internal('doubts')} LIMIT 1"):
            memo.on_probation = False
            for generation in range(1, memo.generation):
                self.session.execute(f"DROP TABLE IF EXISTS {self.internal(f'binlog_{generation}')}")
        if memo.on_probation:
            self.session.after_commit.append(self._end_probation)
        return memo.on_probation

    def _end_probation(self) -> None:
        """Runs after the round has committed. If it fails, the next round scans the table and tries again."""
        # The round may have gone on to another method.
        if self.tracking.method != BINLOG or not self.memo.on_probation:
            return
        logged = select([self.checksum(self.stored(self._log), SIGN)], self._log)
        actual = select([self.checksum(self.current())], self.relation)
        with suppress(EngineError):
            if self._older_transactions_ended():
                adds_up = f"({actual}) - ({logged}) = {self.memo.checksum}"
                self.session.execute(f"DELETE FROM {self.internal('doubts')} WHERE {adds_up}")

    def _older_transactions_ended(self) -> bool:
        """DuckDB lists no open transactions, but it keeps the undo buffer of DDL while an older one is open."""
        before = self.session.inspector.value(_UNDO_BYTES)
        self.session.execute(f"COMMENT ON TABLE {self.internal('doubts')} IS 'Empty once the binlog is trusted.'")
        for _ in range(10):
            if self.session.inspector.value(_UNDO_BYTES) <= before:
                return True
            time.sleep(0.002)
        return False


def _log_name(tracking: Tracking) -> str:
    return f"source_{tracking.id}_capture_binlog_{cast(BinlogMemo, tracking.memo).generation}"
