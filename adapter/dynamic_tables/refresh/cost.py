"""Chooses between an incremental refresh and a rebuild, from the size of the change and the table's history."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

_TRIVIAL_ROWS = 10_000
_SAMPLES = 8
# Before any incremental refresh was timed: a changed row costs this many times as much as a row in a rebuild.
_ASSUMED_RATIO = 8


@dataclass(frozen=True)
class Workload:
    changed_rows: int
    share: float
    """The largest share of any one source that changed."""


@dataclass(frozen=True)
class Choice:
    rebuild: bool
    reason: str
    seconds: float | None = None


def choose(costs: dict[str, Any], work: Workload) -> Choice:
    full = costs.get("full", 0.0)
    samples = costs.get("incremental", [])
    incremental = _estimate(samples, work.share) if samples else full * work.share * _ASSUMED_RATIO
    figures = f"estimated {incremental:.3f} s from the changes, {full:.3f} s to rebuild"
    if work.changed_rows > _TRIVIAL_ROWS and incremental > full:
        return Choice(True, f"a rebuild is cheaper: {figures}", full)
    return Choice(False, figures, incremental)


def learn(costs: dict[str, Any], work: Workload | None, seconds: float) -> None:
    """`work` is None for a rebuild."""
    if work is None:
        costs["full"] = round(seconds, 4)
    else:
        costs["incremental"] = [*costs.get("incremental", []), [work.share, round(seconds, 4)]][-_SAMPLES:]


def _estimate(samples: list[list[float]], share: float) -> float:
    """Scales the nearest sample, above the fixed cost that the cheapest one shows."""
    fixed = min(seconds for _, seconds in samples) / 2
    near_share, near_seconds = min(samples, key=lambda sample: abs(sample[0] - share))
    return fixed + (near_seconds - fixed) * share / max(near_share, 1e-9)
