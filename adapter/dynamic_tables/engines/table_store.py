"""The physical form of one dynamic table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dynamic_tables.catalog.progress import ColdFile
    from dynamic_tables.catalog.records import Record
    from dynamic_tables.engines.session import Session


class TableStore(ABC):
    """An engine says how the table is overwritten. One with tiers or indexes also extends the rest."""

    def __init__(self, session: Session, record: Record) -> None:
        self.session = session
        self.record = record

    @property
    def table(self) -> str:
        """Where changes are written."""
        return self.record.name.sql

    @property
    def needs_layout(self) -> bool:
        """Whether `maintain` has a change of config to carry out."""
        return False

    @abstractmethod
    def overwrite(self, query: str, order: Sequence[str], keep_definition: bool) -> int:
        """Replaces the table's rows at once, creating it if need be, and returns their number."""

    def count_rows(self) -> int:
        return self.session.fetch(f"SELECT count(*) FROM {self.table}")[0][0]

    def rows_as_found(self) -> int:
        """The same count, before the round has written to the table."""
        return self.count_rows()

    def check_config(self) -> None:  # noqa: B027
        """Raises ConfigError for what this engine cannot do safely here."""

    def found_rows(self) -> str | None:
        """A FROM item for whatever is left of the table's rows."""
        return self.record.name.sql if self.session.inspector.find(self.record.name.key) else None

    def missing_files(self) -> list[ColdFile]:
        return []

    def forget_files(self, files: list[ColdFile]) -> None:  # noqa: B027
        """The table goes on without their rows."""

    def unlisted_files(self) -> list[Path]:
        """Cold files that this database wrote for the table, and no longer reads."""
        return []

    def remember_kept_rows(self, relation: str | None) -> None:  # noqa: B027
        """After an overwrite: which of the table's rows were carried over. Sets `kept_rows`."""

    def forget_kept_rows(self, condition: str) -> None:  # noqa: B027
        """The rows that match are about to be computed again."""

    def make_writable(self, condition: str) -> None:  # noqa: B027
        """Makes sure that the rows which match are in `table`, as they are about to be deleted."""

    def maintain(self, order: Sequence[str], deleted: int | None, shrank: bool) -> None:  # noqa: B027
        """After a refresh. `deleted` is None if it did no work; `shrank` if much state was dropped."""

    def dismantle(self, keep_rows: bool) -> None:  # noqa: B027
        """Before the table stops being a dynamic one."""
