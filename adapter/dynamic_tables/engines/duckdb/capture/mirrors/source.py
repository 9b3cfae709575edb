"""What a kind of mirrored source must do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.feed import Change
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, literal
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.capture.mirrors.mirrors import Mirrors

_OWNED = "A copy of a % table, kept by dbt-dynamic-tables."


class MirroredSource(ABC):
    """Keeps an ordinary table under the source's name, where any model or test can read it."""

    kind = "lake"

    def __init__(self, mirrors: Mirrors, table: TableName, tracking: Tracking) -> None:
        self.mirrors, self.session, self.table, self.tracking = mirrors, mirrors.session, table, tracking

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

    def held_wal(self) -> dict[str, int | None]:
        """The bytes that its replication slot holds now, by the slot's name. None if that cannot be asked."""
        return {}

    def is_intact(self, fingerprint: str | None, rows: int) -> bool:
        """Whether the mirror looks as it was left. Refuses a table of that name that is not a mirror."""
        inspector = self.session.inspector
        found = inspector.find(self.table.key)
        has_same_columns = found and found.fingerprint == fingerprint
        if has_same_columns and inspector.value(f"SELECT count(*) FROM {self.table.sql}") == rows:
            return True
        if found and not self._is_ours(found.name):
            raise ConfigError(
                f"{self.table} is to hold the rows of a {self.tracking.config.format} table, but a table or view of "
                "that name exists already. Drop it, or give the source another name."
            )
        return False

    def replace(self, query: str) -> tuple[int, str | None]:
        """Makes the mirror afresh. Returns its number of rows, and its fingerprint."""
        session, table = self.session, self.table
        session.create_schema(table)
        rows = session.execute(f"CREATE OR REPLACE TABLE {table.sql} AS {query}")
        session.execute(f"COMMENT ON TABLE {table.sql} IS {literal(_OWNED.replace('%', self.kind))}")
        session.inspector.forget()
        found = session.inspector.find(table.key)
        return rows, found.fingerprint if found else None

    def _is_ours(self, name: TableName) -> bool:
        parts = listed(map(literal, (name.database, name.schema, name.name)))
        where = f"(database_name, schema_name, table_name) = ({parts}) AND comment LIKE {literal(_OWNED)}"
        return bool(self.session.fetch(f"SELECT 1 FROM duckdb_tables() WHERE {where}"))


def state_prefix(tracking: Tracking) -> str:
    return f"lake_{tracking.id}_"
