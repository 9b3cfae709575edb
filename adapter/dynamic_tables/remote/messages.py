"""What passes between the two sides. Both have proved that they can read the server's key, so it is pickled."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import duckdb

from dynamic_tables.names import TableName, quote
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    import pyarrow


@dataclass(frozen=True)
class Endpoint:
    address: str
    key: str

    @staticmethod
    def file_of(database: Path) -> Path:
        return Path(f"{database.resolve()}.server.json")

    @classmethod
    def read(cls, database: Path) -> Endpoint:
        return cls(**json.loads(cls.file_of(database).read_text()))

    def write(self, database: Path) -> None:
        path = self.file_of(database)
        draft = path.with_suffix(".draft")
        draft.unlink(missing_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            json.dump(asdict(self), file)
        draft.replace(path)


@dataclass(frozen=True)
class Call:
    receiver: Literal["tables", "cursor"]
    method: str
    arguments: tuple[Any, ...] = ()
    keywords: dict[str, Any] = field(default_factory=dict)


class Cancel:
    """Of the call that is running."""


@dataclass(frozen=True)
class Returned:
    value: Any


@dataclass(frozen=True)
class Raised:
    error: Exception


@dataclass(frozen=True)
class Logged:
    level: int
    message: str


@dataclass(frozen=True)
class Started:
    table: TableName


@dataclass(frozen=True)
class Rows:
    description: list[tuple[str, str]] | None
    rows: list[tuple[Any, ...]]
    rowcount: int


@dataclass(frozen=True)
class Frame:
    """Rows in Arrow, with the types and collations that Arrow does not keep."""

    table: pyarrow.Table
    columns: list[tuple[str, str]]
    collations: list[str | None]

    @classmethod
    def of(cls, cursor: duckdb.DuckDBPyConnection, query: str) -> Frame:
        columns = [(name, type_) for name, type_, *_ in cursor.execute(f"DESCRIBE {query}").fetchall()]
        ((plan,),) = cursor.execute("SELECT json_serialize_plan(?)", [f"FROM ({query})"]).fetchall()
        # A plan that scans a data frame cannot be serialized, and has no collation.
        outputs = [each for root in json.loads(plan).get("plans", ()) for each in root["expressions"]]
        collations = [(each["return_type"]["type_info"] or {}).get("collation") for each in outputs]
        items = (f"CAST({quote(name)} AS {_carrier(type_)}) AS {quote(name)}" for name, type_ in columns)
        return cls(cursor.sql(f"SELECT {listed(items)} FROM ({query})").to_arrow_table(), columns, collations)

    def register(self, cursor: duckdb.DuckDBPyConnection, name: str) -> str:
        """Returns the query that reads it."""
        cursor.register(name, self.table)
        items = (
            f"CAST({quote(column)} AS {type_}){f' COLLATE {collation}' * bool(collation)} AS {quote(column)}"
            for (column, type_), collation in zip_longest(self.columns, self.collations)
        )
        return f"SELECT {listed(items)} FROM temp.main.{quote(name)}"


def _carrier(type_: str) -> str:
    return "VARCHAR" if type_ in ("HUGEINT", "UHUGEINT", "BIGNUM", "BIT", "TIME WITH TIME ZONE") else type_
