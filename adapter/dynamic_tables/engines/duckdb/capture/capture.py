"""The interface of one way to capture a source on DuckDB."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar, cast

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.catalog.tracking import Memo, Tracking
from dynamic_tables.engines.duckdb.capture.comparison import compared, layout_of, netted, rows_in
from dynamic_tables.engines.duckdb.hashing import row_hash
from dynamic_tables.engines.feed import Change
from dynamic_tables.names import fold, quote
from dynamic_tables.plan.operators import Columns, Source
from dynamic_tables.rules.changes import SourceDelta, SourceRows
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession


M = TypeVar("M", bound=Memo)


class Capture(ABC, Generic[M]):
    """Runs within the round's transaction, and keeps what it must remember in `memo`."""

    memo_type: ClassVar[type[Memo]] = Memo
    follows_database: ClassVar[bool] = False
    """Whether only a write to this database can change the source."""

    def __init__(self, session: DuckDBSession, source: Source, tracking: Tracking, catalog: Catalog) -> None:
        self.session = session
        self.script = Script(session)
        self.source = source
        self.tracking = tracking
        self._catalog = catalog

    @abstractmethod
    def start(self) -> None:
        """Takes the source as it is now for the baseline, and sets `tracking.rows`. Also called to add columns."""

    @contextmanager
    def widening(self) -> Iterator[None]:
        """Surrounds a `start` that adds columns, across which the earlier consumers keep their cursors."""
        yield

    @abstractmethod
    def poll(self) -> Change:
        """The change since the last poll, which becomes the new baseline. Keeps `tracking.rows` current."""

    def peek(self) -> Change:
        """What `poll` would find, with no write to the database. Nothing, if queries read our copy of the source."""
        return None

    def prepare(self) -> None:  # noqa: B027
        """Before a consumer is planned."""

    def finish(self) -> None:  # noqa: B027
        """At the end of the round, when nobody reads the polled change any more."""

    def recheck(self) -> Change:
        """After `poll`, for a full refresh or a change of method: reads whatever `poll` takes on trust."""
        return None

    def current(self) -> SourceRows:
        """Where queries read the source."""
        return SourceRows(self.relation)

    def add_consumer(self) -> None:  # noqa: B027
        """A consumer joined, or was rebuilt, and may need more than the earlier ones did."""

    @classmethod  # noqa: B027
    def stop(cls, session: DuckDBSession, tracking: Tracking) -> None:
        """Removes what `start` made, other than the tables named by `internal`."""

    @classmethod  # noqa: B027
    def trim(cls, session: DuckDBSession, tracking: Tracking) -> None:
        """Drops what has outlived `binlog_ttl`, also in a round that does not read the source."""

    @property
    def consumers(self) -> list[Record]:
        return self._catalog.consumers(self.tracking.id)

    @property
    def memo(self) -> M:
        return cast(M, self.tracking.memo)

    @property
    def relation(self) -> str:
        return self.source.table.sql if self.source.table else self.source.sql

    @property
    def columns(self) -> Columns:
        return tuple(layout_of(self.tracking.columns).values())

    @property
    def items(self) -> list[str]:
        """The select list that reads the captured columns from the source."""
        return [f"{quote(name)} AS c{place}" for place, (name, _) in enumerate(self.tracking.columns)]

    def internal(self, what: str) -> str:
        return self.session.internal(f"source_{self.tracking.id}_capture_{what}")

    def stored(self, relation: str) -> SourceRows:
        return rows_in(relation, layout_of(self.tracking.columns))

    def checksum(self, rows: SourceRows, weight: str = "1") -> str:
        """An aggregate over the captured columns, which can be kept current by adding that of a change."""
        hashed = row_hash((rows.column(name), type_) for name, type_ in self.tracking.columns)
        return f"coalesce(sum(CAST({hashed} >> 1 AS BIGINT) * {weight}), 0)"

    def with_row_ids(self) -> str:
        """The captured columns and `_row_id`. Renaming uncovers the row id from a column named rowid."""
        names = [name for name, _ in self.session.inspector.describe(f"SELECT * FROM {self.relation}")]
        places = {fold(name): place for place, name in enumerate(names)}
        items = [f"s{places[fold(name)]} AS c{place}" for place, (name, _) in enumerate(self.tracking.columns)]
        renamed = f"{self.relation} AS source({listed(f's{place}' for place in range(len(names)))})"
        return f"({select([*items, 'rowid AS _row_id'], renamed)})"

    def netted(self, signed: str, growth: int | None = None) -> SourceDelta | None:
        """The change in a relation of the captured columns and a sign, without rows that cancel."""
        return netted(self.script, signed, layout_of(self.tracking.columns), growth)

    def compared(self, new: str, old: str) -> SourceDelta | None:
        """The change between two relations of the captured columns."""
        return compared(self.script, new, old, layout_of(self.tracking.columns))
