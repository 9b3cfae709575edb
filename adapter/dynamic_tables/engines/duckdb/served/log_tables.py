"""The tables into which clients' transactions write their own changes. They are never altered while clients run."""

from __future__ import annotations

from dataclasses import dataclass

from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.names import digest, literal, quote
from dynamic_tables.rules.changes import SIGN
from dynamic_tables.syntax.expressions import listed

LOG_SCHEMA = "_dynamic_tables_writes"
"""Apart from the catalog's, which the first round may not have committed yet."""


@dataclass(frozen=True)
class LogTable:
    database: str
    source_id: str
    columns: tuple[tuple[str, str], ...]
    """The source's names and types. The log calls them c0, c1, ..."""

    @classmethod
    def of(cls, database: str, tracking: Tracking) -> LogTable:
        return cls(database, tracking.id, tuple((name, type_) for name, type_ in tracking.columns))

    @property
    def name(self) -> str:
        return f"source_{self.source_id}_{digest(repr(self.columns))}"

    @property
    def sql(self) -> str:
        return f"{quote(self.database)}.{LOG_SCHEMA}.{quote(self.name)}"

    @property
    def ddl(self) -> str:
        columns = [*(f"c{place} {type_}" for place, (_, type_) in enumerate(self.columns)), f"{SIGN} INTEGER"]
        schema = f"CREATE SCHEMA IF NOT EXISTS {quote(self.database)}.{LOG_SCHEMA}"
        return f"{schema}; CREATE TABLE IF NOT EXISTS {self.sql} ({listed(columns)})"

    def items(self, alias: str) -> list[str]:
        """A column whose type was altered must not fail the client's commit. The next round sees that it was."""
        return [
            f"TRY_CAST({alias}.{quote(name)} AS {type_}) AS c{place}"
            for place, (name, type_) in enumerate(self.columns)
        ]

    def covers(self, other: LogTable) -> bool:
        return self.columns[: len(other.columns)] == other.columns


def listing(database: str) -> str:
    return (
        f"SELECT table_name FROM duckdb_tables() WHERE database_name = {literal(database)} "
        f"AND schema_name = '{LOG_SCHEMA}'"
    )
