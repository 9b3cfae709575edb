"""The seam between the refresh logic and a database: what outlasts a round."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.claims import Claims
from dynamic_tables.engines.session import Session
from dynamic_tables.names import TableName

Lags = Mapping[TableName, float]
"""The target lag of each table that has one, in seconds."""


class Engine(ABC):
    ignored_keys: frozenset[str] = frozenset()
    """Config keys that mean nothing here, and get a note."""
    refused_keys: frozenset[str] = frozenset()
    """Config keys whose promise cannot be kept here."""

    @abstractmethod
    def session(self, database: str) -> AbstractContextManager[Session]:
        """What was not committed when it ends is rolled back."""

    @abstractmethod
    def lock(self, database: str) -> AbstractContextManager[Claims]:
        """Held by whoever changes the dynamic tables of that database, but for side rounds."""

    def beside_runner(self, lags: Callable[[], Lags]) -> AbstractContextManager[None]:
        """While this lasts, slow tables get side rounds if the engine has them."""
        return nullcontext()

    def runner_lags(self) -> Lags | None:
        """None unless some engine on the same database is `beside_runner`."""
        return None

    @abstractmethod
    def databases(self) -> list[str]:
        """Those that hold dynamic tables."""

    @property
    def default_database(self) -> str:
        """That of a name which gives none."""
        return self.qualify(("any",)).database

    @abstractmethod
    def qualify(self, parts: tuple[str, ...]) -> TableName:
        """Completes a name as the user's connection would."""

    @abstractmethod
    def settings(self, database: str) -> dict[str, Any]:
        """The settings of the user's connection that change results, as JSON."""

    def follows_database(self, tracking: Tracking) -> bool:
        """Whether only a write to its own database can change a source."""
        return False

    def check_home(self, table: TableName) -> None:  # noqa: B027
        """Raises ConfigError if its database cannot hold dynamic tables."""

    def check_query(self, sql: str) -> None:  # noqa: B027
        """Raises EngineError unless the text is one query, and so stays within the brackets that we put around it."""

    def cancel(self) -> None:  # noqa: B027
        """Interrupts the statements that are running, from another thread."""
