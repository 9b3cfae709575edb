"""Serves a DuckDB database over the PostgreSQL protocol."""

from dynamic_tables.server.activity import Activity, SessionActivity
from dynamic_tables.server.limits import Limits
from dynamic_tables.server.logins import Login, Logins
from dynamic_tables.server.server import Server
from dynamic_tables.server.tls import tls_context

__all__ = ["Activity", "Limits", "Login", "Logins", "Server", "SessionActivity", "tls_context"]
