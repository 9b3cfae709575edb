"""How much one client may take."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    connections: int = 100
    message_bytes: int = 64 << 20
    """Also the longest row of a COPY."""
    spool_bytes: int = 16 << 30
    """On disk, for one session's waiting results or for one COPY."""
    open_objects: int = 10_000
    """Prepared statements, portals, savepoints and custom parameters: of each, in one session."""
    login_seconds: float = 10
    statement_seconds: float = 1800
    transaction_seconds: float = 3600
    idle_transaction_seconds: float = 300
    stalled_seconds: float = 60
    """Without progress, in the middle of a message, a result or a COPY."""
