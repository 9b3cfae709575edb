"""The choice between no change, a merge and a rebuild. It reads nothing but its facts, and changes nothing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from dynamic_tables.engines.feed import Unknown
from dynamic_tables.formatting import counted
from dynamic_tables.refresh.cost import Estimate
from dynamic_tables.refresh.written import Diff

_BULK_SHARE = 0.1


@dataclass(frozen=True)
class Forced:
    """A rebuild that the user asked for, or that follows a failed attempt."""

    reason: str
    trusted: bool = True
    """Whether the table's contents are ours, so that a diff against them means something to consumers."""
    as_written: bool = False
    """Run the user's text, and keep no state."""


@dataclass(frozen=True)
class Facts:
    refresh_mode: str = "auto"
    plan_mode: str = "incremental"
    plan_reasons: tuple[str, ...] = ()
    has_state: bool = True
    has_same_columns: bool = True
    """Whether the plan gives the columns that the table has."""
    has_incremental_consumer: bool = False
    freezes_rows: bool = False
    froze_rows: bool = False
    """Under the definition that it was built by, if that was another."""
    is_as_built: bool = True
    """Whether its SQL, its columns and its DDL are those that made its frozen rows."""

    forced: Forced | None = None
    pending: str | None = None
    """How the definition changed since the table was built."""
    damage: str | None = None
    """What someone else did to the table."""

    changed_rows: Mapping[str, int] = field(default_factory=dict)
    """By source."""
    unknown: tuple[Unknown, ...] = ()
    """For each source whose change could not be told."""
    clock_moved: bool = False
    reads_untracked: bool = False
    reached: tuple[str, ...] = ()
    """Why far more rows than changed are computed again. Known only once a merge has come to that operator."""

    estimate: Estimate = Estimate()
    was_bulk: bool = False
    over_budget: str | None = None
    """Why the round has no time for this table's merge."""

    @property
    def is_maintained(self) -> bool:
        return "full" not in (self.plan_mode, self.refresh_mode)


@dataclass(frozen=True)
class NoChange:
    reason: str = "no input changed"


@dataclass(frozen=True)
class Merge:
    reason: str
    estimated_seconds: float


@dataclass(frozen=True)
class Rebuild:
    reason: str
    keeps_state: bool
    """Otherwise the user's text runs as it is."""
    diff: Diff
    """When consumers get the net change."""
    keeps_definition: bool
    """Whether the table's DDL stays as it is."""
    bulk: bool
    """Most rows changed."""
    frozen_rows: Literal["none", "stay", "carried over"] = "none"
    chosen_by: Literal["need", "estimate", "lag budget"] = "need"
    estimated_seconds: float | None = None


def decide(facts: Facts) -> NoChange | Merge | Rebuild:
    if reason := reason_to_rebuild(facts):
        return _rebuild(facts, reason)
    if not (facts.changed_rows or facts.unknown or facts.clock_moved or facts.reads_untracked):
        return NoChange()

    estimate, is_auto = facts.estimate, facts.refresh_mode == "auto"
    bulk = bool(facts.over_budget) or any(change.bulk for change in facts.unknown)
    if facts.plan_mode == "full":
        return _rebuild(facts, "; ".join(facts.plan_reasons), bulk)
    if facts.refresh_mode == "full":
        return _rebuild(facts, "refresh_mode is full", bulk)
    if facts.over_budget:
        quickest = replace(_rebuild(facts, facts.over_budget, bulk), keeps_state=False)
        return replace(quickest, chosen_by="lag budget", estimated_seconds=estimate.rebuild_seconds)
    if facts.unknown:
        return _rebuild(facts, facts.unknown[0].reason, bulk)
    if is_auto and estimate.favours_rebuild:
        reason = "; ".join([f"a rebuild is cheaper: {estimate}", *facts.reached])
        cheaper = _rebuild(facts, reason, bulk=estimate.work.share > _BULK_SHARE)
        return replace(cheaper, chosen_by="estimate", estimated_seconds=estimate.rebuild_seconds)
    if not facts.has_state:
        return _rebuild(facts, "it had no state yet")

    causes = [f"{counted(count, 'changed row')} in {source}" for source, count in facts.changed_rows.items()]
    causes += ["the clock moved"] * facts.clock_moved + [f"recomputed one part: {r}" for r in facts.plan_reasons]
    return Merge("; ".join([*causes, *facts.reached] + [str(estimate)] * is_auto), estimate.merge_seconds)


def reason_to_rebuild(facts: Facts) -> str | None:
    """One that holds whether or not an input changed."""
    lacks_state = facts.refresh_mode == "incremental" and not facts.has_state
    asked = facts.forced.reason if facts.forced else None
    return asked or facts.pending or facts.damage or ("it had no state yet" if lacks_state else None)


def _rebuild(facts: Facts, reason: str, bulk: bool = False) -> Rebuild:
    forced = facts.forced or Forced(reason)
    # State that one bulk change after another replaces is never read.
    is_wasted = bulk and facts.was_bulk and facts.refresh_mode == "auto"
    is_comparable = forced.trusted and not facts.damage and (not facts.pending or facts.has_same_columns)
    diff: Diff = "never"
    if is_comparable and facts.has_incremental_consumer:
        diff = "always"
    elif is_comparable and not bulk:
        diff = "unless most rows changed"
    keeps_state = facts.is_maintained and not forced.as_written and not is_wasted
    rebuild = Rebuild(reason, keeps_state, diff, is_comparable and not facts.pending, bulk)
    if facts.freezes_rows and facts.is_as_built:
        return replace(rebuild, frozen_rows="stay")
    return replace(rebuild, frozen_rows="carried over") if facts.freezes_rows or facts.froze_rows else rebuild
