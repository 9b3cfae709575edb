"""What the API returns. Field names are also the keys of the command line's JSON."""

from __future__ import annotations

from dataclasses import dataclass, field

from dynamic_tables.errors import DynamicTableError


@dataclass(frozen=True)
class RefreshResult:
    table: str
    action: str
    """no_change, incremental or full. A failed refresh has `failed` in the history."""
    reason: str
    rows_inserted: int = 0
    rows_deleted: int = 0
    started_at: float = 0.0
    """In seconds since 1970."""
    seconds: float = 0.0
    lag_seconds: float | None = None
    """How stale the table had become when this refresh ended."""
    estimated_seconds: float | None = None
    error: str | None = None


@dataclass
class Outcome:
    """Of one round."""

    results: list[RefreshResult] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """The error of each table that failed."""
    waiting: dict[str, str] = field(default_factory=dict)
    """For each table that was left out, the ancestor that it waits for."""

    def add(self, other: Outcome) -> None:
        self.results += other.results
        self.failures |= other.failures
        self.waiting |= other.waiting

    def checked(self) -> list[RefreshResult]:
        if self.failures:
            raise RefreshFailed(self)
        return self.results


class RefreshFailed(DynamicTableError):
    """Some tables failed. `outcome` also has the results of the others, which were committed."""

    def __init__(self, outcome: Outcome) -> None:
        waiting = [f"{table}: not refreshed, because it waits for {cause}." for table, cause in outcome.waiting.items()]
        super().__init__("\n".join([*outcome.failures.values(), *waiting]))
        self.outcome = outcome


@dataclass(frozen=True)
class Status:
    table: str
    mode: str
    state: str
    """active, suspended or failing."""
    target_lag: str | None
    lag_seconds: float | None
    rows: int
    state_bytes: int
    last_error: str | None
    waiting_for: str | None = None
    """An ancestor that is failing or suspended."""
    late_rows: int = 0
    """Changes to frozen rows that were not applied."""
    condition: str = "unscheduled"
    """fresh, late, waiting, unscheduled, suspended or failing."""


@dataclass(frozen=True)
class Explanation:
    table: str
    mode: str
    reasons: tuple[str, ...]
    """Why the mode is not `incremental`."""
    plan: str
    sources: dict[str, str]
    """How the changes of each source are captured."""
    cluster_by: tuple[str, ...]
    sql: str
    state_sql: str
    merge_sql: str

    @property
    def reason(self) -> str:
        return "; ".join(self.reasons)

    def __str__(self) -> str:
        head = [f"{self.table}: {self.mode}", *(f"  because {reason}" for reason in self.reasons)]
        head += [f"  reads {source} by {method}" for source, method in self.sources.items()]
        head += [f"  clustered by {', '.join(self.cluster_by)}"] if self.cluster_by else []
        sections = {"Plan": self.plan, "State": self.state_sql, "Merge": self.merge_sql}
        return "\n\n".join(["\n".join(head), *(f"-- {title}\n{text}" for title, text in sections.items() if text)])


@dataclass(frozen=True)
class Verification:
    """True if the table equals its query."""

    table: str
    ok: bool
    missing_rows: int = 0
    extra_rows: int = 0
    frozen_differences: int = 0
    """Frozen rows that differ from the query. They are expected, and do not count against `ok`."""
    detail: str = ""

    def __bool__(self) -> bool:
        return self.ok
