"""One table's refresh: observe, decide, and carry the decision out."""

from __future__ import annotations

import time
from dataclasses import replace
from enum import Enum, auto

from dynamic_tables.catalog.records import Record
from dynamic_tables.plan.plan import Plan
from dynamic_tables.refresh.access import Transaction
from dynamic_tables.refresh.compiled import compile_table
from dynamic_tables.refresh.conversion import refuse_to_lose_rows
from dynamic_tables.refresh.cost import CostModel
from dynamic_tables.refresh.decide import Forced, Merge, NoChange, Rebuild, decide
from dynamic_tables.refresh.missing_files import give_up_missing_files
from dynamic_tables.refresh.observe import Observation, observe, table_facts, with_reach
from dynamic_tables.refresh.request import Task
from dynamic_tables.refresh.writer import TableWriter
from dynamic_tables.refresh.written import Note, Written
from dynamic_tables.results import RefreshResult
from dynamic_tables.rules.changes import SourceDelta
from dynamic_tables.rules.script import Script


class Stage(Enum):
    """What a refresh was doing when it failed, which says whether there is a plainer way to try."""

    MERGING = auto()
    REBUILDING_BY_PLAN = auto()
    OTHER = auto()


class TableRefresh:
    def __init__(self, transaction: Transaction, record: Record, plan: Plan, task: Task) -> None:
        self._transaction, self._record, self._plan, self._task = transaction, record, plan, task
        self._session, self._feed, self._progress = transaction.session, transaction.feed, record.progress
        self._lost_files = None
        if task.gives_up_missing_files:
            self._lost_files, thawed = give_up_missing_files(self._session, record, plan)
            task = replace(task, thawed=thawed)
        compiled = compile_table(self._session, self._feed, record, plan, Script(self._session))
        self._program, self._writer = compiled.program, TableWriter(self._session, record, compiled, task)
        self._costs = CostModel(record.progress.costs)
        self.stage = Stage.OTHER
        self.merged: SourceDelta | None = None
        """The table's own change, after a merge."""

    def run(self, forced: Forced | None, over_budget: str | None) -> RefreshResult:
        phase = self._session.trace.phase
        with phase("check"):
            if not self._progress.filled:
                self._check_conversion()
            elif self._lost_files and forced:
                forced = replace(forced, trusted=False)
            facts = table_facts(self._transaction, self._record, self._plan, forced)
        with phase("capture"):
            seen = observe(self._transaction, self._record, self._plan, replace(facts, over_budget=over_budget))
        match decide(seen.facts):
            case NoChange(reason):
                result = self._result("no_change", reason)
            case Merge() as merge:
                with phase("merge"):
                    result = self._merge(merge, seen)
            case Rebuild() as rebuild:
                with phase("rebuild"):
                    result = self._rebuild(rebuild, seen)
        self._progress.cursors, self._progress.clock = seen.cursors, seen.clock
        self.stage = Stage.OTHER
        return result

    def finish(self, result: RefreshResult, test_notes: list[Note]) -> RefreshResult:
        """Once the new rows are sure to stay, since this may write files."""
        with self._session.trace.phase("maintain"):
            self._writer.maintain(worked=result.action != "no_change")
        return self._with_notes(result, [*filter(None, [self._lost_files]), *self._writer.notes, *test_notes])

    def create_empty(self) -> RefreshResult:
        self._check_conversion()
        self._feed.publish(self._record, self._writer.create_empty().change)
        return self._result("no_change", "initialize is on_schedule, so it stays empty until its first refresh")

    def _check_conversion(self) -> None:
        refuse_to_lose_rows(self._session, self._record, self._writer.frozen, self._task.protects)

    def _with_notes(self, result: RefreshResult, notes: list[Note]) -> RefreshResult:
        self._transaction.warnings += [
            f"{self._record.name}: {note.summary}. {note.advice}".strip() for note in notes if note.is_warning
        ]
        return replace(result, reason="; ".join([result.reason, *(note.summary for note in notes)]))

    def _merge(self, merge: Merge, seen: Observation) -> RefreshResult:
        self.stage, started = Stage.MERGING, time.perf_counter()
        for reach in self._program.advance(seen.changes, seen.sizes):
            seen = with_reach(seen, self._record, reach)
            match decide(seen.facts):
                case Rebuild() as rebuild if self._session.dialect.can_abandon_merge:
                    with self._session.trace.phase("rebuild"):
                        return self._rebuild(rebuild, seen)
                case Merge() as revised:
                    merge = revised
        written = self._writer.merge(self._program.delta(self._plan.root))
        self._feed.publish(self._record, written.change)
        self.merged = written.change if isinstance(written.change, SourceDelta) else None
        self._progress.seconds = round(time.perf_counter() - started, 4)
        self._costs.merged(seen.facts.estimate.work, self._progress.seconds)
        return self._result("incremental", merge.reason, written, merge.estimated_seconds)

    def _rebuild(self, rebuild: Rebuild, seen: Observation) -> RefreshResult:
        progress, started = self._progress, time.perf_counter()
        self.stage = Stage.REBUILDING_BY_PLAN if rebuild.keeps_state else Stage.OTHER
        if (progress.pending and progress.filled) or (progress.has_state and not rebuild.keeps_state):
            self._session.drop_internal(f"state_{self._record.id}_")
        query = self._writer.query(self._program.build()) if rebuild.keeps_state else self._writer.written_query
        diff = rebuild.diff if rebuild.diff != "never" and self._feed.wants_diff(self._record) else "never"
        written = self._writer.rebuild(query, rebuild, diff)
        progress.pending, progress.filled, progress.has_state = None, True, rebuild.keeps_state
        self._feed.publish(self._record, written.change)
        progress.seconds = round(time.perf_counter() - started, 4)
        self._learn(rebuild, seen, progress.seconds)
        return self._result("full", rebuild.reason, written, rebuild.estimated_seconds)

    def _learn(self, rebuild: Rebuild, seen: Observation, seconds: float) -> None:
        work = seen.facts.estimate.work
        self._costs.rebuilt(work.total_rows, seconds, rebuild.bulk)
        if rebuild.chosen_by == "estimate":
            self._costs.avoided(work, seconds)
        elif rebuild.chosen_by == "lag budget":
            self._costs.rebuilt_for_budget(seconds)

    def _result(
        self, action: str, reason: str, written: Written | None = None, estimate: float | None = None
    ) -> RefreshResult:
        inserted, deleted = (written.inserted, written.deleted) if written else (0, 0)
        return RefreshResult(
            str(self._record.name),
            action,
            reason,
            inserted,
            deleted,
            estimated_seconds=estimate,
            database=self._record.name.database,
        )
