"""One table's refresh: see what changed, choose an action, and carry it out."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

from dynamic_tables.capture.feed import Feed, Reading, Unknown
from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.base import Session
from dynamic_tables.plan.operators import Source
from dynamic_tables.plan.plan import Plan
from dynamic_tables.refresh.cost import CostModel, Workload
from dynamic_tables.refresh.target import Target
from dynamic_tables.refresh.written import Diff, Written
from dynamic_tables.results import RefreshResult
from dynamic_tables.rules.changes import SIGN, SourceDelta
from dynamic_tables.rules.extents import rows_paired_with_clock
from dynamic_tables.rules.program import Program
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import Column, cast, listed

_NETTED_ROWS = 100_000
_BULK_SHARE = 0.1


@dataclass(frozen=True)
class Rebuild:
    reason: str
    trusted: bool = True
    """Whether the table's contents are ours, so that a diff against them means something to consumers."""
    bulk: bool = False
    as_written: bool = False
    """Run the user's text, and keep no state."""


class TableRefresh:
    def __init__(
        self, session: Session, catalog: Catalog, feed: Feed, record: Record, plan: Plan, haste: str | None
    ) -> None:
        """`haste` is a reason to answer any change with the quickest rebuild."""
        self._session, self._feed, self._record, self._plan = session, feed, record, plan
        self._progress, self._config = record.progress, record.definition.config
        self._program = Program(plan, record.id, Script(session), feed.rows)
        self.target = Target(record, self._program)
        self._is_maintained = plan.mode != "full" and self._config.refresh_mode != "full"
        self._costs = CostModel(self._progress.costs)
        self._catalog, self._haste = catalog, haste
        self._sizes: dict[Source, int] = {}
        self.action = "capture"
        """What it was doing, should it fail."""

    def run(self, forced: Rebuild | None) -> RefreshResult:
        progress = self._progress
        rebuild = self._required_rebuild(forced)
        readings = {
            source: self._feed.read(self._record, source, list(names)) for source, names in self._plan.sources.items()
        }
        self._sizes = {source: reading.total_rows for source, reading in readings.items()}
        clock = self._clock()
        started = time.perf_counter()
        result = self._rebuild(rebuild) if rebuild else self._catch_up(readings, clock != progress.clock)
        if result.action != "no_change":
            progress.seconds = round(time.perf_counter() - started, 4)
        progress.cursors = {source.identifier(self._session.database): r.cursor for source, r in readings.items()}
        progress.clock = clock
        self.action = "upkeep"
        self.target.tend(worked=result.action != "no_change")
        return result

    def must_rebuild(self) -> bool:
        return self._required_rebuild(None) is not None or self.target.needs_layout

    def create_empty(self) -> RefreshResult:
        self._feed.publish(self._record, self.target.create_empty().change)
        return self._result("no_change", "initialize is on_schedule, so it stays empty until its first refresh")

    def _required_rebuild(self, forced: Rebuild | None) -> Rebuild | None:
        progress = self._progress
        damage = self.target.damage(forced=bool(forced)) if progress.filled else progress.pending
        reason = (forced and forced.reason) or progress.pending or damage
        if not reason and self._config.refresh_mode == "incremental" and not progress.has_state:
            reason = "it had no state yet"
        if not reason:
            return None
        rebuild = forced or Rebuild(reason)
        return replace(rebuild, trusted=rebuild.trusted and not damage)

    def _clock(self) -> str | None:
        values = listed(cast(value, "VARCHAR") for value in self._plan.clock)
        return repr(self._session.fetch(f"SELECT {values}")) if values else None

    def _catch_up(self, readings: dict[Source, Reading], clock_moved: bool) -> RefreshResult:
        unknown = [reading.change for reading in readings.values() if isinstance(reading.change, Unknown)]
        changes = {source: r.change for source, r in readings.items() if isinstance(r.change, SourceDelta)}
        may_differ = bool(unknown) or clock_moved or self._plan.untracked
        smallest_first = sorted(changes.items(), key=lambda item: item[1].count)
        if not may_differ and all(self._nets_to_nothing(source, change) for source, change in smallest_first):
            return self._result("no_change", "no input changed")
        bulk = bool(self._haste) or any(change.bulk for change in unknown)
        if not self._is_maintained:
            is_by_plan = self._plan.mode == "full"
            return self._rebuild(
                Rebuild("; ".join(self._plan.reasons) if is_by_plan else "refresh_mode is full", bulk=bulk)
            )
        if self._haste:
            return self._hurry(self._haste)
        if unknown:
            return self._rebuild(Rebuild(unknown[0].reason, bulk=bulk))

        work = self._workload(changes, clock_moved)
        choice, is_auto = self._costs.choose(work), self._config.refresh_mode == "auto"
        if choice.rebuild and is_auto:
            started = time.perf_counter()
            result = self._rebuild(Rebuild(choice.reason, bulk=work.share > _BULK_SHARE))
            self._costs.avoided(work, time.perf_counter() - started)
        elif not self._progress.has_state:
            return self._rebuild(Rebuild("it had no state yet"))
        else:
            causes = [f"{change.count:,} changed rows in {source}" for source, change in changes.items()]
            causes += ["the clock moved"] * clock_moved + [f"recomputed one part: {r}" for r in self._plan.reasons]
            result = self._merge(changes, work, "; ".join(causes + [choice.reason] * is_auto))
        return replace(result, estimated_seconds=choice.seconds)

    def _workload(self, changes: dict[Source, SourceDelta], clock_moved: bool) -> Workload:
        sizes = self._sizes
        parts = [(change.count, sizes[source]) for source, change in changes.items()]
        if clock_moved:
            parts.append((rows_paired_with_clock(self._plan, sizes), max(sizes.values(), default=0)))
        share = max((changed / max(rows, changed, 1) for changed, rows in parts), default=0.0)
        return Workload(sum(changed for changed, _ in parts), sum(sizes.values()), share)

    def _nets_to_nothing(self, source: Source, change: SourceDelta) -> bool:
        """As when only other tables' columns changed, or a row came and went."""
        script, types = self._program.script, self._plan.sources[source]
        if change.inserts_only or change.is_net_over(types) or change.count % 2 or change.count > _NETTED_ROWS:
            return False
        columns = {name: Column(f"read_{place}", type_) for place, (name, type_) in enumerate(types.items())}
        items = [f"{change.rows.column(name)} AS {column}" for name, column in columns.items()]
        signed = script.view("read columns", select([*items, SIGN], change.rows.relation))
        return self._session.dialect.nets_to_nothing(script, signed, tuple(columns.values()))

    def _merge(self, changes: dict[Source, SourceDelta], work: Workload, reason: str) -> RefreshResult:
        self.action = "incremental"
        started = time.perf_counter()
        written = self.target.merge(self._program.propagate(changes, self._sizes))
        self._feed.publish(self._record, written.change)
        self._costs.merged(work, time.perf_counter() - started)
        return self._result("incremental", reason, written)

    def _hurry(self, reason: str) -> RefreshResult:
        started, estimate = time.perf_counter(), self._costs.rebuild_seconds(sum(self._sizes.values()))
        result = self._rebuild(Rebuild(reason, bulk=True, as_written=True))
        self._costs.hurried(time.perf_counter() - started)
        return replace(result, estimated_seconds=estimate)

    def _rebuild(self, rebuild: Rebuild) -> RefreshResult:
        progress = self._progress
        started = time.perf_counter()
        redefined = progress.pending is not None
        # State that one bulk change after another replaces is never read.
        is_wasted = rebuild.bulk and self._costs.was_bulk and self._config.refresh_mode == "auto"
        by_plan = self._is_maintained and not rebuild.as_written and not is_wasted
        self.action = "full" if by_plan else "as written"
        if redefined or (progress.has_state and not by_plan):
            self._session.drop_internal(f"state_{self._record.id}_")
        query = self.target.query(self._program.build()) if by_plan else self.target.written_query
        same_columns = rebuild.trusted and (not redefined or self._has_same_columns())
        consumers = self._catalog.consumers(self._record.id)
        is_owed = any(consumer.definition.config.refresh_mode == "incremental" for consumer in consumers)
        bulk = rebuild.bulk and not is_owed
        diff: Diff = "never"
        if same_columns and not bulk and self._feed.wants_diff(self._record):
            diff = "always" if is_owed else "unless most rows changed"
        written = self.target.rebuild(query, diff, keep_definition=same_columns and not redefined, bulk=bulk)
        progress.pending, progress.filled, progress.has_state = None, True, by_plan
        self._feed.publish(self._record, written.change)
        self._costs.rebuilt(sum(self._sizes.values()), time.perf_counter() - started, rebuild.bulk)
        return self._result("full", rebuild.reason, written)

    def _has_same_columns(self) -> bool:
        planned = [[name, output.type] for name, output in zip(self._plan.names, self._plan.outputs, strict=True)]
        return planned == self._progress.columns and not self._record.definition.columns_ddl and not self._plan.collated

    def _result(self, action: str, reason: str, written: Written | None = None) -> RefreshResult:
        written = written or Written()
        return RefreshResult(str(self._record.name), action, reason, written.inserted, written.deleted)
