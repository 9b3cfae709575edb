"""What the API returns. Field names are also the keys of the command line's JSON."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from dynamic_tables.errors import DynamicTableError
from dynamic_tables.formatting import counted, sql_comment
from dynamic_tables.names import TableName, readable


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
    database: str = ""


@dataclass
class Outcome:
    """Of one round."""

    results: list[RefreshResult] = field(default_factory=list)
    errors: dict[TableName, str] = field(default_factory=dict)
    """Of each table that failed."""
    blockers: dict[TableName, TableName] = field(default_factory=dict)
    """For each table that was left out, the ancestor that it waits for."""
    put_off: list[TableName] = field(default_factory=list)
    """The slow tables that were left to the caller, and their dependents."""

    @property
    def failures(self) -> dict[str, str]:
        labels = self._labels()
        return {labels[name]: labels[name] + error.removeprefix(str(name)) for name, error in self.errors.items()}

    @property
    def waiting(self) -> dict[str, str]:
        labels = self._labels()
        return {labels[name]: labels[blocker] for name, blocker in self.blockers.items()}

    @property
    def failed(self) -> list[RefreshResult]:
        """The failures, as the history has them."""
        return [RefreshResult(str(n), "failed", e, error=e, database=n.database) for n, e in self.errors.items()]

    def add(self, other: Outcome) -> None:
        self.results += other.results
        self.errors |= other.errors
        self.blockers |= other.blockers
        self.put_off += other.put_off

    def _labels(self) -> dict[TableName, str]:
        """With the database, where two of them have a table of that name."""
        names = {*self.errors, *self.blockers, *self.blockers.values()}
        homes = Counter(
            table for table, _ in {(str(n), n.database) for n in names} | {(r.table, r.database) for r in self.results}
        )
        return {name: f"{readable(name.database)}.{name}" if homes[str(name)] > 1 else str(name) for name in names}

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

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.outcome,)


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
    """fresh, needs_dbt, late, waiting, unscheduled, suspended or failing."""
    kept_rows: int = 0
    """Frozen rows that an earlier definition made."""
    database: str = ""
    needs_dbt: list[dict[str, str]] = field(default_factory=list)
    """The `name` and the `reason` of each input that only a dbt run can update, its ancestors' included."""
    failed_tests: list[str] = field(default_factory=list)
    """The names of its data tests that fail, under `on_test_failure`."""
    refresh_cron: str | None = None
    replication_slots: list[dict[str, Any]] = field(default_factory=list)
    """The `name` of the slot of each PostgreSQL that it reads, and the `wal_bytes` that this holds, if known."""


@dataclass(frozen=True)
class Statement:
    """One that a refresh ran."""

    table: str | None
    """The table that was being refreshed. None for the work that the tables of a round share."""
    phase: str
    purpose: str
    sql: str
    rows: int | None = None
    """Those that it wrote or returned."""
    seconds: float = 0.0
    error: str | None = None
    rolled_back: bool = False

    def __str__(self) -> str:
        facts = [] if self.rows is None else [counted(self.rows, "row")]
        facts += [f"{self.seconds * 1000:,.1f} ms", *(["rolled back"] if self.rolled_back else [])]
        lines = [f"{self.purpose} [{', '.join(facts)}]".lstrip(), *([f"Failed: {self.error}"] if self.error else [])]
        return "\n".join([*map(sql_comment, lines), f"{self.sql.strip()};"])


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
    legend: str = ""
    """What `_sign` and the SQL for netting mean."""
    refreshes: tuple[RefreshResult, ...] = ()
    """With `analyze`: the results of the table's ancestors, and then its own."""
    statements: tuple[Statement, ...] = ()
    """With `analyze`: what ran, in order."""
    advice: tuple[str, ...] = ()
    """What to do about the `reasons`, and about `last_rebuild`."""
    last_rebuild: str = ""
    """Why its last refresh was a rebuild though it can merge, if that may happen again."""

    @property
    def reason(self) -> str:
        return "; ".join(self.reasons)

    def __str__(self) -> str:
        head = [f"{self.table}: {self.mode}", *(f"  because {reason}" for reason in self.reasons)]
        head += [f"  last rebuilt because {self.last_rebuild}"] if self.last_rebuild else []
        head += [f"  to change that: {advice}" for advice in self.advice]
        head += [f"  reads {source} by {method}" for source, method in self.sources.items()]
        head += [f"  clustered by {', '.join(self.cluster_by)}"] if self.cluster_by else []
        if self.statements:
            sections = {"Plan": self.plan, "Refresh": "\n\n".join(self._analysis())}
        else:
            sections = {"Plan": self.plan, "State": self.state_sql, "Merge": self.merge_sql}
        return "\n\n".join(["\n".join(head), *(f"-- {title}\n{text}" for title, text in sections.items() if text)])

    def _analysis(self) -> Iterator[str]:
        yield "\n".join(
            sql_comment(f"{each.table}: {each.action}, +{each.rows_inserted:,} -{each.rows_deleted:,}: {each.reason}")
            for each in self.refreshes
        )
        yield sql_comment(self.legend)
        for (table, phase), run in groupby(self.statements, lambda each: (each.table, each.phase)):
            statements = list(run)
            total = f"{counted(len(statements), 'statement')}, {sum(s.seconds for s in statements) * 1000:,.1f} ms"
            yield sql_comment(f"== {f'{table}: ' if table else ''}{phase} [{total}]")
            for _, (first, *others) in groupby(statements, lambda each: each.purpose):
                yield from map(str, [first, *(replace(each, purpose="") for each in others)])


class AnalysisFailed(RefreshFailed):
    """The refresh of `explain(name, analyze=True)` failed. `explanation` has the statements that ran."""

    def __init__(self, outcome: Outcome, explanation: Explanation) -> None:
        super().__init__(outcome)
        self.explanation = explanation

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.outcome, self.explanation)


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
    database: str = ""

    def __bool__(self) -> bool:
        return self.ok
