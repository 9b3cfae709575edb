"""How far a source has been captured, and what each capture method remembers between rounds."""

from __future__ import annotations

from dataclasses import dataclass, field

from dynamic_tables.catalog.progress import StoredColumns
from dynamic_tables.config import SourceConfig


@dataclass
class Memo:
    """Of a method that remembers nothing."""


@dataclass
class StreamMemo(Memo):
    last_row_id: int = -1
    has_image: bool = False
    was_unchanged: bool = False


@dataclass
class BinlogMemo(Memo):
    generation: int = 0
    checksum: int = 0
    on_probation: bool = True
    """A transaction from before the triggers may still commit."""
    expired_ttl: str | None = None


@dataclass
class ServedMemo(Memo):
    checksum: int = 0
    image_rows: int | None = None
    """None without a before-image."""


@dataclass
class AppendOnlyMemo(Memo):
    mark: int = -1
    edges_checksum: int = 0
    checksum: int | None = None
    """Of the rows that consumers were told of. None if that is not known."""


@dataclass
class DynamicTableMemo(Memo):
    checksum: int | None = None
    """Of the rows that consumers were told of. None if that is not known."""


@dataclass
class FileSummary:
    """Of the files that were last read."""

    listing_digest: str
    count: int
    sample_digest: str
    stand_ins: list[int]
    reading_digest: str
    described: StoredColumns


@dataclass
class FilesMemo(Memo):
    next_id: int = 0
    summary: FileSummary | None = None


@dataclass
class MirrorState:
    """Of the table that holds a lake source's rows."""

    rows: int = 0
    fingerprint: str | None = None
    schema_digest: str = ""
    columns: StoredColumns = field(default_factory=list)
    version: str = ""


@dataclass
class Replication:
    """Of the table that holds a PostgreSQL source's rows."""

    location: str
    slot: str = ""
    position: int = 0
    """The mirror has the transactions that committed before this place in the WAL."""
    last_commit: str = ""
    """Tells the server's history up to there from another, as after it was restored from a backup."""
    signature: str | None = None
    """Of the remote table's structure. None while the mirror needs a snapshot."""
    oid: int = 0
    fault: str | None = None
    """Why it could not be followed, when that was last tried."""
    is_read: bool = False
    """By a dynamic table."""
    rows: int = 0
    fingerprint: str | None = None


@dataclass
class Tracking:
    id: str
    label: str
    config: SourceConfig = field(default_factory=SourceConfig)
    method: str | None = None
    """None while no dynamic table reads the source."""
    columns: StoredColumns = field(default_factory=list)
    """Those that are captured. Logs and images call them c0, c1, ..."""
    fingerprint: str = ""
    collations: str = ""
    rows: int = 0
    version: int = 0
    """Counts the source's changes. A cursor is one of these."""
    floor: int = 0
    """A consumer whose cursor is below this must rebuild, because of `floor_reason`."""
    floor_reason: str = ""
    floor_is_bulk: bool = False
    last_deletion: int = 0
    logged_rows: int = 0
    memo: Memo = field(default_factory=Memo)
    replication: Replication | None = None
    """While the source is part of a replication slot."""
