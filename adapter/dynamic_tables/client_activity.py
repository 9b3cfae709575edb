"""What the server's clients are doing and have done, for the metrics and the dashboard."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from dynamic_tables.address import Address

STATES = ACTIVE, IDLE, IN_TRANSACTION, ABORTED = (
    "active",
    "idle",
    "idle in transaction",
    "idle in transaction (aborted)",
)
OUTCOMES = ("ok", "error", "cancelled")
REFUSALS = ("password", "database", "connections", "tls", "timeout", "shutdown", "protocol")


@dataclass(frozen=True)
class SessionActivity:
    id: int
    user: str
    application: str
    peer: str
    state: str
    """One of STATES."""
    since: float
    """When it came into that state, in seconds since the epoch."""
    statement: str
    """The one that is running, shortened, without its strings and comments."""


@dataclass(frozen=True)
class Activity:
    sessions: tuple[SessionActivity, ...]
    statements: Mapping[str, int]
    """By each of OUTCOMES."""
    statement_seconds: float
    rows_sent: int
    logins_refused: Mapping[str, int]
    """By each of REFUSALS."""


class HasClients(Protocol):
    address: Address

    def activity(self) -> Activity: ...
