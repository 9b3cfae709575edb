"""Estimates a merge and a rebuild, from the size of the change and the table's history."""

from __future__ import annotations

import time
from dataclasses import dataclass
from statistics import median

from dynamic_tables.catalog.progress import Costs

# Below both of these, a refresh's time goes mostly to its statements, and little to its rows.
_FEW_CHANGES, _FEW_ROWS = 10_000, 100_000
_NEGLIGIBLE_SECONDS = 0.1
# A merge of few changes that takes less is kept, since it hands its consumers a change without a comparison.
_QUICK_SECONDS = 1.0
# Until one has been timed: merging a share of the input costs this many times as much as rebuilding that share.
_ASSUMED_RATIO, _ASSUMED_RATIO_IF_SMALL = 8, 2
# From this share on, a refresh's time follows the size of the change, and no longer its number of statements.
_PROPORTIONAL_SHARE = 0.01
_SAMPLES = 12
# A timing that keeps causing rebuilds is forgotten once they have cost this many times as much as it did.
_PATIENCE = 5
# After about seven rebuilds without state, state is built again to see how far changes reach now.
_FADING = 0.75
# A rebuild that also made state is slower than one that does not, so a table this quick is worth a try.
_LIGHT_SECONDS = 0.25


@dataclass(frozen=True)
class Workload:
    changed_rows: int = 0
    total_rows: int = 0
    """Of all sources."""
    share: float = 0.0
    """The largest share of any one source that changed. One row of a small table may reach many of a large one."""
    reached_rows: int = 0
    """Those of the changed rows that are only computed again, as the later rows of a window are."""

    def reaching(self, rows: int) -> Workload:
        share = rows / max(self.total_rows, rows, 1)
        return Workload(self.changed_rows + rows, self.total_rows, max(self.share, share), self.reached_rows + rows)

    @property
    def is_small(self) -> bool:
        return self.changed_rows <= _FEW_CHANGES and self.total_rows <= _FEW_ROWS


@dataclass(frozen=True)
class Estimate:
    work: Workload = Workload()
    merge_seconds: float = 0.0
    rebuild_seconds: float = 0.0

    @property
    def favours_rebuild(self) -> bool:
        is_quick = self.work.changed_rows <= _FEW_CHANGES and self.merge_seconds < _QUICK_SECONDS
        return not is_quick and self.merge_seconds >= self.rebuild_seconds + _NEGLIGIBLE_SECONDS

    def __str__(self) -> str:
        return f"estimated {self.merge_seconds:.3f} s from the changes, {self.rebuild_seconds:.3f} s to rebuild"


class CostModel:
    """Reads and updates a table's stored timings."""

    def __init__(self, costs: Costs) -> None:
        self._costs = costs

    def estimate(self, work: Workload) -> Estimate:
        rows, seconds = self._costs.rebuild or (0, 0.0)
        full = seconds * max(work.total_rows, _FEW_ROWS) / max(rows, _FEW_ROWS)
        return Estimate(work, self._merge_seconds(work, full), full)

    @property
    def usual_merge_seconds(self) -> float:
        return median(seconds for _, seconds in self._costs.merges) if self._costs.merges else 0.0

    @property
    def is_light(self) -> bool:
        """Whether a rebuild that keeps no state is quick, and no slower than a merge."""
        costs = self._costs
        proved_slower = costs.budget_rebuilds and costs.merges and min(costs.budget_rebuilds) > self.usual_merge_seconds
        return costs.rebuild is not None and costs.rebuild[1] < _LIGHT_SECONDS and not proved_slower

    def merged(self, work: Workload, seconds: float) -> None:
        costs = self._costs
        costs.merges = [*costs.merges, [work.share, seconds]][-_SAMPLES:]
        costs.reached_rows = 0
        costs.seconds_avoiding, costs.was_bulk, costs.worked_at = 0, False, time.time()

    def rebuilt(self, total_rows: int, seconds: float, bulk: bool) -> None:
        self._costs.rebuild, self._costs.was_bulk = (total_rows, seconds), bulk

    def rebuilt_for_budget(self, seconds: float) -> None:
        self._costs.budget_rebuilds = [*self._costs.budget_rebuilds, seconds][-_SAMPLES:]
        self._costs.worked_at = time.time()

    def avoided(self, work: Workload, seconds: float) -> None:
        """A rebuild never tests the estimate that chose it. So a slow merge, perhaps on a busy machine, must expire."""
        costs = self._costs
        costs.seconds_avoiding += seconds
        costs.reached_rows = int(work.reached_rows * _FADING)
        if costs.merges and costs.seconds_avoiding > _PATIENCE * self._merge_seconds(work, seconds):
            costs.merges, costs.seconds_avoiding = [], 0

    def _merge_seconds(self, work: Workload, full: float) -> float:
        merges, share = self._costs.merges, work.share
        assumed = full * (_ASSUMED_RATIO_IF_SMALL if work.is_small else _ASSUMED_RATIO)
        near = [seconds * share / known for known, seconds in merges if known and 0.5 <= share / known <= 2]
        if near or not merges:
            return median(near[-3:]) if near else assumed * share
        if larger := [sample for sample in merges if sample[0] > share]:
            known, seconds = min(larger)
            return seconds * share / known
        known, seconds = max(reversed(merges), key=lambda sample: sample[0])
        is_proportional = known >= _PROPORTIONAL_SHARE and not work.is_small
        return seconds + (share - known) * (seconds / known if is_proportional else assumed)
