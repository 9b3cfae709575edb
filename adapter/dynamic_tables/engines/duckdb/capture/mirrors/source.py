"""What a kind of mirrored source must do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.feed import Change
from dynamic_tables.names import TableName

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession


class MirroredSource(ABC):
    """Keeps an ordinary table under the source's name, where any model or test can read it."""

    def __init__(self, session: DuckDBSession, table: TableName, tracking: Tracking) -> None:
        self.session, self.table, self.tracking = session, table, tracking

    @abstractmethod
    def check_config(self) -> None:
        """Raises ConfigError, before the config is stored."""

    @abstractmethod
    def create_state(self) -> None:
        """Its own tables, whose names start with `state_prefix`. They may exist already."""

    @abstractmethod
    def sync(self, reload: bool) -> Change:
        """Brings the mirror up to date within the round's transaction, and returns how it changed."""

    def compare(self, columns: list[str] | None) -> str | None:
        """Reads the source whole, and says how those columns of the mirror differ from it. Writes nothing."""
        return None


def state_prefix(tracking: Tracking) -> str:
    return f"lake_{tracking.id}_"
