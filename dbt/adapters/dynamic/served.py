"""dbt's connections while a server holds the database: each is a session of that server."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dbt.adapters.contracts.connection import AdapterResponse
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.adapters.duckdb.environments.local import DuckDBConnectionWrapper, LocalEnvironment
from dbt.adapters.dynamic.python_models import ModelSession

from dynamic_tables.engines.duckdb.profile import local_file
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.remote.client import RemoteCursor, connect_to_server


class ServedEnvironment(LocalEnvironment):
    def handle(self) -> DuckDBConnectionWrapper:
        if not (server := connect_to_server(Path(self.creds.path).expanduser())):
            raise DynamicTableError(f"The server of {self.creds.path} has stopped. Run dbt again.")
        with self.lock:
            self.handle_count += 1
        cursor = self.initialize_cursor(self.creds, RemoteCursor(server), self._plugins, self._REGISTERED_DF)
        return DuckDBConnectionWrapper(cursor, self)

    def submit_python_job(self, handle: Any, parsed_model: dict[str, Any], compiled_code: str) -> AdapterResponse:
        with ModelSession.open(self.creds, self._plugins, handle.cursor()) as session:
            self.run_python_job(session, session.table, parsed_model["alias"], compiled_code, self.creds)
        return AdapterResponse(_message="OK")


def choose_environment(credentials: Any) -> None:
    """dbt-duckdb keeps the one that it has, and makes its own if it has none."""
    manager: Any = DuckDBConnectionManager
    with manager._LOCK:
        current = manager._ENV if manager._ENV and manager._ENV.creds == credentials else None
        if (current and (current.handle_count or current.conn)) or not (file := local_file(credentials.path)):
            return
        if server := connect_to_server(file):
            server.close()
        if bool(server) != isinstance(current, ServedEnvironment):
            manager.close_all_connections()
            manager._ENV = ServedEnvironment(credentials) if server else None
