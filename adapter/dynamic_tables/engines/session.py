"""The seam between the refresh logic and a database: one round's work."""

from __future__ import annotations

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import Any, Self

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.definition import Definition
from dynamic_tables.engines.feed import Feed, SideFeed
from dynamic_tables.engines.table_store import TableStore
from dynamic_tables.names import TableName, quote
from dynamic_tables.plan.inspector import Inspector
from dynamic_tables.rules.dialect import Dialect
from dynamic_tables.tracing import current_trace

INTERNAL_SCHEMA = "_dynamic_tables"


class Session(ABC):
    """One connection's work on the dynamic tables of one database."""

    dialect: Dialect
    inspector: Inspector

    def __init__(self, database: str) -> None:
        self.database = database
        self.step_numbers: Iterator[int] = itertools.count(1)
        self.now = time.time()
        self.is_writing = False
        self.trace = current_trace()
        """An engine runs each statement through it."""

    def internal(self, name: str) -> str:
        return f"{quote(self.database)}.{INTERNAL_SCHEMA}.{quote(name)}"

    def would_hide(self, name: str) -> bool:
        return False

    @abstractmethod
    def execute(self, sql: str) -> int:
        """Returns the number of rows written. Raises EngineError."""

    @abstractmethod
    def fetch(self, sql: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def scratch(self, name: str, query: str) -> tuple[str, str]:
        """A name for a table that lasts until the session ends, and the statement that fills it."""

    @abstractmethod
    def begin(self) -> float:
        """Starts a round, and returns the time of its snapshot."""

    @abstractmethod
    def begin_reading(self) -> None:
        """Starts work that changes nothing."""

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def roll_back(self) -> bool:
        """Takes back the table that failed. True if that took back the whole round, which must start again."""

    def publishing(self, record: Record) -> AbstractContextManager[None]:
        """Surrounds one table's refresh, for an engine that commits tables one at a time."""
        return nullcontext()

    def pinned(self, definition: Definition) -> dict[str, Any]:
        """The settings on which a table's rows depend."""
        return definition.settings

    @abstractmethod
    def using(self, definition: Definition) -> AbstractContextManager[None]:
        """Applies a table's pinned settings and its refresh settings."""

    @abstractmethod
    def load_catalog(self) -> Catalog: ...

    @abstractmethod
    def feed(self, catalog: Catalog) -> Feed: ...

    def side_feed(self, catalog: Catalog, before: Self) -> SideFeed:
        """On an engine that has side rounds. `before` has just captured the sources."""
        raise NotImplementedError

    def check_functions(self) -> None:  # noqa: B027
        """Under a table's settings: raises ConfigError unless our own SQL calls the engine's own functions."""

    def has_shadowing_macros(self) -> bool:
        """Whether a macro of the user's shares its name with another function, as `check_functions` found them."""
        return False

    def shadowing_macros(self, text: str) -> dict[str, str]:
        """A fingerprint for each such name that `text` may call."""
        return {}

    def create_schema(self, name: TableName) -> None:  # noqa: B027
        """That of a table, before its side round: two transactions cannot both create one."""

    def can_interrupt(self, record: Record) -> bool:
        """Whether `interrupt` is sure to stop the table's query soon."""
        return True

    def interrupt(self) -> None:  # noqa: B027
        """The statement that is running, from another thread."""

    def raise_if_cancelled(self) -> None:  # noqa: B027
        """For long work outside the engine, which forgets a cancellation that comes between two statements."""

    @abstractmethod
    def table_store(self, record: Record) -> TableStore: ...

    @abstractmethod
    def drop_table(self, name: TableName) -> None: ...

    @abstractmethod
    def drop_internal(self, prefix: str) -> None:
        """Drops the internal tables whose names start with `prefix`."""

    def local_time(self) -> datetime:
        """The time in the table's own time zone."""
        return self.fetch("SELECT localtimestamp")[0][0]

    def user_types(self, text: str) -> list[str]:
        """The definitions of the types that users made, and that `text` may name."""
        return []

    def expect(self, names: Iterable[TableName]) -> None:  # noqa: B027
        """Says which dynamic tables the round is likely to refresh."""

    def is_untouched(self, name: TableName) -> bool:
        """True only if nobody else can have written to the table since we last looked at it."""
        return False
