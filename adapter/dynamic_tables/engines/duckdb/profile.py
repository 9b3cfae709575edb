"""Connects as a dbt-duckdb profile says."""

from __future__ import annotations

import copy
import re
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import duckdb

from dynamic_tables.engines.duckdb.cursor_setup import with_cursor_setup
from dynamic_tables.engines.duckdb.file_lock import is_lock_conflict
from dynamic_tables.engines.duckdb.plugins import Plugins
from dynamic_tables.errors import DynamicTableError

# ":memory:", "md:name", "s3://bucket/file". One letter would be a Windows drive.
_NOT_A_FILE = re.compile(r":|\w{2,}:")


class ProfileConnector:
    def __init__(self, label: str, credentials: Any, working_dir: Path) -> None:
        self._label, self._working_dir = label, working_dir
        self._credentials = self._anchored(credentials)

    def connect(self) -> duckdb.DuckDBPyConnection:
        """Opens the database with the profile's extensions, secrets, plugins, attachments and settings.

        It does not wait: while another process holds the file, DuckDB's own error comes through.
        """
        from dbt.adapters.duckdb.environments import Environment
        from dbt_common.exceptions import DbtRuntimeError

        self._require_database()
        try:
            set_up = partial(Environment.initialize_cursor, self._credentials, plugins=self._plugins)
            connection = Environment.initialize_db(self._credentials, self._plugins)
            set_up(connection)
        except (duckdb.Error, DbtRuntimeError, ImportError) as error:
            if is_lock_conflict(error):
                raise
            raise DynamicTableError(f"Cannot open {self._label}: {error}\nCheck it with `dbt debug`.") from None
        return with_cursor_setup(connection, set_up, Plugins(self._plugins))

    def _require_database(self) -> None:
        if self._credentials.path.startswith(":memory:") and not self._credentials.attach:
            raise DynamicTableError(
                f"The database of {self._label} is in memory, and ends with each dbt run. Give it a `path`."
            )
        if (path := local_file(self._credentials.path)) and not path.exists():
            raise DynamicTableError(f"{path}, the database of {self._label}, does not exist. Run `dbt run`.")

    @cached_property
    def _plugins(self) -> dict[str, Any]:
        from dbt.adapters.duckdb.environments.local import LocalEnvironment

        # Making an environment also puts `module_paths` on the import path.
        return LocalEnvironment(self._credentials)._plugins

    def _anchored(self, given: Any) -> Any:
        """The credentials with absolute paths, and without dbt-duckdb's own slow retries."""
        credentials = copy.copy(given)
        credentials.path = self._absolute(credentials.path)
        credentials.module_paths = [self._absolute(path) for path in credentials.module_paths or ()]
        credentials.attach = [
            replace(attached, path=self._absolute(attached.path)) if _is_on_file(attached) else attached
            for attached in credentials.attach or ()
        ]
        credentials.retries = None
        return credentials

    def _absolute(self, location: str) -> str:
        file = local_file(location)
        return str(self._working_dir / file) if file else location


def local_file(location: str) -> Path | None:
    return None if _NOT_A_FILE.match(location) else Path(location).expanduser()


def _is_on_file(attachment: Any) -> bool:
    """The path of any other type, such as postgres, is a connection string."""
    kind = attachment.type or (attachment.options or {}).get("type") or "duckdb"
    return kind.lower() in ("duckdb", "sqlite")
