"""Chooses between an incremental refresh and a rebuild, from the size of the change and the table's history."""

from __future__ import annotations

import time
from dataclasses import dataclass
from statistics import median
from typing import Any

# Below both of these, either way costs little more than its statements, and timings are mostly noise.
_FEW_CHANGES, _FEW_ROWS = 10_000, 100_000
_NEGLIGIBLE_SECONDS = 0.1
# Until one has been timed: merging a share of the input costs this many times as much as rebuilding that share.
_ASSUMED_RATIO = 8
# From this share on, a refresh's time follows the size of the change, and no longer its number of statements.
_PROPORTIONAL_SHARE = 0.01
_SAMPLES = 12
# A timing that keeps causing rebuilds is forgotten once they have cost this many times as much as it did.
_PATIENCE = 5
# A rebuild that also made state is slower than one that does not, so a table this quick is worth a try.
_LIGHT_SECONDS = 0.25


@dataclass(frozen=True)
class Workload:
    changed_rows: int
    total_rows: int
    """Of all sources."""
    share: float
    """The largest share of any one source that changed. One row of a small table may reach many of a large one."""


@dataclass(frozen=True)
class Choice:
    rebuild: bool
    reason: str
    seconds: float


class CostModel:
    """`costs` is the table's stored history, which this updates."""

    def __init__(self, costs: dict[str, Any]) -> None:
        self._costs = costs

    def choose(self, work: Workload) -> Choice:
        full = self.rebuild_seconds(work.total_rows)
        incremental = self._merge_seconds(work.share, full)
        figures = f"estimated {incremental:.3f} s from the changes, {full:.3f} s to rebuild"
        is_small = work.changed_rows <= _FEW_CHANGES and (work.total_rows <= _FEW_ROWS or incremental < 1)
        if is_small or incremental < full + _NEGLIGIBLE_SECONDS:
            return Choice(False, figures, incremental)
        return Choice(True, f"a rebuild is cheaper: {figures}", full)

    def merged(self, work: Workload, seconds: float) -> None:
        self._costs["merges"] = [*self._merges, [work.share, round(seconds, 4)]][-_SAMPLES:]
        self._costs |= {"avoiding": 0, "was_bulk": False, "worked_at": time.time()}

    def hurried(self, seconds: float) -> None:
        self._costs["hurried"] = [*self._costs.get("hurried", []), round(seconds, 4)][-_SAMPLES:]
        self._costs["worked_at"] = time.time()

    @property
    def worked_at(self) -> float:
        """When it last met a change that it could have merged."""
        return self._costs.get("worked_at", 0.0)

    @property
    def usual_merge_seconds(self) -> float:
        return median(seconds for _, seconds in self._merges) if self._merges else 0.0

    @property
    def is_light(self) -> bool:
        """Whether a rebuild that keeps no state is quick, and no slower than a merge."""
        _, seconds = self._costs.get("rebuild", (0, _LIGHT_SECONDS))
        tried = self._costs.get("hurried")
        return seconds < _LIGHT_SECONDS and not (tried and self._merges and min(tried) > self.usual_merge_seconds)

    def rebuilt(self, total_rows: int, seconds: float, bulk: bool) -> None:
        self._costs["rebuild"], self._costs["was_bulk"] = [total_rows, round(seconds, 4)], bulk

    @property
    def was_bulk(self) -> bool:
        """Whether the last refresh that did any work met a change to a large share of its input."""
        return self._costs.get("was_bulk", False)

    def avoided(self, work: Workload, seconds: float) -> None:
        """A rebuild never tests the estimate that chose it. So a slow merge, perhaps on a busy machine, must expire."""
        self._costs["avoiding"] = self._costs.get("avoiding", 0) + seconds
        if self._merges and self._costs["avoiding"] > _PATIENCE * self._merge_seconds(work.share, seconds):
            self._costs["merges"], self._costs["avoiding"] = [], 0

    @property
    def _merges(self) -> list[list[float]]:
        return self._costs.get("merges", [])

    def rebuild_seconds(self, total_rows: int) -> float:
        rows, seconds = self._costs.get("rebuild", (0, 0.0))
        return seconds * max(total_rows, _FEW_ROWS) / max(rows, _FEW_ROWS)

    def _merge_seconds(self, share: float, full: float) -> float:
        assumed = full * _ASSUMED_RATIO
        near = [seconds * share / known for known, seconds in self._merges if known and 0.5 <= share / known <= 2]
        if near or not self._merges:
            return median(near[-3:]) if near else assumed * share
        if larger := [sample for sample in self._merges if sample[0] > share]:
            known, seconds = min(larger)
            return seconds * share / known
        known, seconds = max(reversed(self._merges), key=lambda sample: sample[0])
        return seconds + (share - known) * (seconds / known if known >= _PROPORTIONAL_SHARE else assumed)
