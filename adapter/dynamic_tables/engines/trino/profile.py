"""Connects as a dbt-trino profile says."""

from __future__ import annotations

import copy
from types import SimpleNamespace
from typing import Any, Protocol

from dynamic_tables.engines.trino.engine import TrinoEngine


class Target(Protocol):
    @property
    def credentials(self) -> Any: ...


def connect(target: Target) -> TrinoEngine:
    """dbt-trino opens the connection, so every method of authentication and every key means what it does in dbt."""
    from dbt.adapters.trino.connections import TrinoConnectionManager

    credentials = copy.copy(target.credentials)
    if credentials.cert is None:
        credentials.cert = True  # dbt leaves this to a project flag, and without it checks no certificate.
    closed: Any = SimpleNamespace(state="init", credentials=credentials)
    return TrinoEngine(TrinoConnectionManager.open(closed).handle.handle)
