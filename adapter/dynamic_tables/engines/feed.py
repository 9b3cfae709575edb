"""What a refresh asks about its sources."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.progress import Cursor
from dynamic_tables.catalog.records import Record
from dynamic_tables.config import SourceConfig
from dynamic_tables.plan.operators import Source
from dynamic_tables.rules.changes import SourceDelta, SourceRows


@dataclass(frozen=True)
class Unknown:
    """The source may have changed in any way."""

    reason: str
    bulk: bool = False
    """Most of it changed, so that a diff of the result would be wasted too."""


Change = SourceDelta | Unknown | None


@dataclass(frozen=True)
class Reading:
    change: Change
    cursor: Cursor
    """For the consumer to store with its own changes."""
    total_rows: int


class Feed(Protocol):
    """Lasts for one round, in which every reader sees the same snapshot of a source."""

    def configure(self, source: Source, config: SourceConfig) -> None:
        """Stores a source's config keys."""

    def prepare(self, consumer: Record) -> None:
        """Before a table is planned: makes sure that the sources which we ourselves materialize exist."""

    def force_reread(self, consumer: Record) -> None:
        """Before anything is read: this round reads the table's sources afresh, and relies on no copy of them."""

    def capture(self, consumer: Record, source: Source, columns: Sequence[str]) -> None:
        """The part of `read` that all consumers share. The consumer's cursor stays good."""

    def read(self, consumer: Record, source: Source, columns: Sequence[str]) -> Reading:
        """The change to those columns since the consumer's cursor."""

    def rows(self, source: Source) -> SourceRows:
        """The source as of this round."""

    def method(self, source: Source) -> str:
        """How it is captured, for `explain`."""

    def typical_change(self, source: Source, columns: Sequence[str], relation: str) -> SourceDelta:
        """For `explain`: what `read` would say of a change to one row, if `relation` held it."""

    def size(self, source: Source) -> int:
        """For `explain`: its number of rows, as last seen."""

    def stale_copies(self, consumer: Record) -> list[str]:
        """For `verify`: how each source that the table's query reads from our copy differs from it. Writes nothing."""

    def held_wal(self) -> dict[str, int | None]:
        """For `status`: the bytes of WAL that each of our replication slots holds now. None if that cannot be asked."""

    def wants_diff(self, table: Record) -> bool:
        """Before a rebuild: whether there are consumers, and the table holds what they last saw."""

    def publish(self, table: Record, change: Change) -> None:
        """Tells a dynamic table's consumers how it changed."""

    def finish(self) -> None:
        """Keeps what some consumer has not read, and drops what nobody needs."""


class SideFeed(Feed, Protocol):
    """Of a side round. Each source is as the round's snapshot has it, though its capture stays where it was."""

    def claim(self, tables: Iterable[Record]) -> bool:
        """Under the lock, before anything is read. True if a source of theirs may have changed since its capture."""

    def note_committed(self, catalog: Catalog) -> None:
        """Under the lock again. Unlike the round's own, this catalog has what others have committed meanwhile."""
