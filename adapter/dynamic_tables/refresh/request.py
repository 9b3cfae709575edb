"""What a round is asked to do, as plain data."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from dynamic_tables.durations import Duration
from dynamic_tables.names import TableName


@dataclass(frozen=True)
class Request:
    tables: Collection[TableName] | None
    """None is all of them."""
    full: bool = False
    """Rebuilds `tables`, though not their ancestors."""
    fresh: Collection[TableName] = ()
    """Ancestors to take as they are."""
    ancestors: Collection[TableName] = ()
    """Refreshed as the ancestors of `tables` are, for their dependents in other databases."""
    elsewhere: Mapping[TableName, float | None] = field(default_factory=dict)
    """The data times of the parents in other databases."""
    held: Collection[TableName] = ()
    """Tables that must not be refreshed. Their dependents wait."""
    skip_suspended: bool = False
    """Treats suspended tables as held."""
    log_idle: bool = True
    """Whether a refresh that found no change gets a history row."""
    lag_budget: Duration | None = None
    """The lag that the round must hold. Unless the runner says, it is the shortest among `tables`."""
    budgeted: Collection[TableName] = ()
    """The tables that share that lag, where they are refreshed in several rounds."""
    skip_claimed: bool = False
    """Treats the tables of side rounds as held, and so never waits for one."""
    slow: Collection[TableName] = ()
    """Tables that are known to need a side round."""
    leaves_slow: bool = False
    """Lists the tables that need a side round in the outcome, and runs none."""
    keeps_lock: bool = False
    """Refreshes slow tables too under the database's lock."""


Protected = Literal["no rows", "frozen rows", "all rows"]
"""Which rows an ordinary table must not lose when a dynamic one takes its place."""


@dataclass(frozen=True)
class Task:
    """What is wanted of one table, beyond an ordinary refresh."""

    checks_config: bool = False
    stays_empty: bool = False
    protects: Protected = "no rows"
    rebuild_reason: str | None = None
    thawed: str | None = None
    """A condition for the frozen rows to compute again."""
    gives_up_missing_files: bool = False
    earlier_query_fails: bool = False
    """An earlier attempt at the round has shown that."""
