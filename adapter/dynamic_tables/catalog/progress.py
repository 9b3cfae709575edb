"""The part of a table's record that refreshes change."""

from __future__ import annotations

from dataclasses import dataclass, field

from dynamic_tables.definition import Definition

StoredColumns = list[list[str]]
"""The name and type of each column."""


@dataclass
class Costs:
    """The timings from which `auto` estimates."""

    merges: list[list[float]] = field(default_factory=list)
    """Of recent merges: the share of the input that had changed, and the seconds."""
    rebuild: tuple[int, float] | None = None
    """Of the last rebuild: the rows of its sources, and the seconds."""
    budget_rebuilds: list[float] = field(default_factory=list)
    """The seconds of recent rebuilds that were made to hold a lag."""
    seconds_avoiding: float = 0
    """Spent on rebuilds that an estimate chose, since the last merge."""
    was_bulk: bool = False
    """Whether the last refresh that did any work met a change to a large share of its input."""
    reached_rows: int = 0
    """What a change is taken to reach while there is no state to tell. It fades with each rebuild that it causes."""
    worked_at: float = 0.0
    """When it last met a change that it could have merged."""


@dataclass(frozen=True)
class ColdFile:
    path: str
    month: str
    rows: int


@dataclass
class StateTable:
    """On Trino."""

    columns: StoredColumns
    is_encoded: bool
    snapshot: int | None = None


@dataclass(frozen=True)
class PublishedChange:
    """On Trino: a table's change from one snapshot to another, kept in a scratch table for its consumers."""

    number: int
    old: int
    new: int
    relation: str
    columns: dict[str, str]
    count: int
    inserts_only: bool


@dataclass(frozen=True)
class SnapshotCursor:
    """On Trino: the version of a source that a table has read."""

    snapshot: int | None
    width: int
    columns_digest: str
    last_published: int = 0
    """Of a source that is a dynamic table."""
    field_ids: tuple[int, ...] = ()
    """Of any other."""


@dataclass(frozen=True)
class AheadCursor:
    """On DuckDB: a version of a source, and a later change that the table took before it was captured."""

    version: int


Cursor = int | AheadCursor | SnapshotCursor


@dataclass
class Storage:
    """What is known of the table's physical form."""

    layout: object = None
    """Stands for the config by which it was last written."""
    user_types: list[str] = field(default_factory=list)
    """The definitions of those that its query names."""
    shadowing_macros: dict[str, str] = field(default_factory=dict)
    """A fingerprint for the name of each that its query may call."""
    registration: list[str | None] | None = None
    """The build and the revision with which the dbt package registered it."""
    config_fault: str | None = None
    """Why that registration cannot be used, where going on without it might lose frozen rows."""
    protects_rows: bool = False
    """That registration takes over a table with `full_refresh: false`."""
    condition_macros: list[str] = field(default_factory=list)
    """Fingerprints of those that immutable_where calls."""
    database_name: str = ""
    """By which its SQL knows the database."""
    built_by: Definition | None = None
    """The definition that made its frozen rows, until a rebuild has dealt with them under the present one."""
    kept_rows: int = 0
    """Frozen rows that were carried over, and not computed."""
    late_rows: int = 0
    idle_since: float | None = None
    """Under state_ttl: when the key that has been idle longest last changed."""

    cold_files: list[ColdFile] | None = None
    """None without a cold tier."""
    cold_location: str = ""
    wanted_cold_location: str = ""
    deleted_rows: int = 0
    """Since it was last written afresh."""
    refreshes_since_compaction: int = 0

    snapshot: int | None = None
    state_tables: dict[str, StateTable] = field(default_factory=dict)
    published: list[PublishedChange] = field(default_factory=list)
    last_published: int = 0
    writes_since_maintenance: int = 0


@dataclass(frozen=True)
class Verdict:
    """What a data test found in the table's rows."""

    level: str
    """pass, warn or error."""
    detail: str = ""
    found_rows: bool = True
    is_row_level: bool = False
    """Whether the test judges each row by itself."""


@dataclass
class Progress:
    mode: str = "full"
    pending: str | None = "first build"
    """Why the next refresh must rebuild."""
    filled: bool = False
    has_state: bool = False
    rows: int = 0
    columns: StoredColumns = field(default_factory=list)
    fingerprint: str = ""
    """Of the table's DDL, as we left it."""
    cursors: dict[str, Cursor | None] = field(default_factory=dict)
    """For each source's id, how far its changes have been applied."""
    clock: str | None = None
    seconds: float = 0.0
    """How long the last refresh that did any work took."""
    costs: Costs = field(default_factory=Costs)
    storage: Storage = field(default_factory=Storage)
    suspended: bool = False
    failures: int = 0
    failed_at: float | None = None
    last_error: str | None = None
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """By the test's digest."""
    failed_tests: list[str] = field(default_factory=list)
    """On its rows, or on those that are being held back."""


@dataclass(frozen=True)
class Intent:
    """On Trino: what a table's progress becomes if the query commits onto that snapshot."""

    query_id: str
    onto: int | None
    cursors: dict[str, Cursor | None]
    rows: int
    state_tables: dict[str, StateTable]
