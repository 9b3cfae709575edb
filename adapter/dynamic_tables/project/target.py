"""One target of a dbt profile, and connections to it."""

import copy
import re
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import duckdb

from dynamic_tables.errors import DynamicTableError
from dynamic_tables.project.connection import with_cursor_setup
from dynamic_tables.project.file_lock import is_lock_conflict

# ":memory:", "md:name", "s3://bucket/file". One letter would be a Windows drive.
NOT_A_FILE = re.compile(r":|\w{2,}:")


@dataclass(frozen=True)
class Target:
    project_dir: Path
    profiles_dir: Path
    profile: str
    name: str
    credentials: Any = field(repr=False)
    variables: dict[str, Any] = field(repr=False)
    started_in: Path

    @property
    def type(self) -> str:
        """`duckdb` or `trino`."""
        return self.credentials.type

    @cached_property
    def working_dir(self) -> Path:
        """Where relative paths start. Change to it before refreshing models that read files.

        dbt takes them from the directory it is run in. If the database is not there but is in the
        project, dbt was run in the project.
        """
        file = self._file
        if file and not (self.started_in / file).exists() and (self.project_dir / file).exists():
            return self.project_dir
        return self.started_in

    @property
    def path(self) -> Path | None:
        """The database file, or None if the target is not a local file."""
        return self.working_dir / self._file if self._file else None

    def connect(self) -> duckdb.DuckDBPyConnection:
        """Open the database with the profile's extensions, secrets, plugins, attachments and settings.

        It does not wait: while another process holds the file, DuckDB's own error comes through, for
        `file_lock.wait_for_file` or the caller's own back-off.
        """
        from dbt.adapters.duckdb.environments import Environment
        from dbt_common.exceptions import DbtRuntimeError

        self._require_database()
        try:
            set_up = partial(Environment.initialize_cursor, self._anchored_credentials, plugins=self._plugins)
            connection = Environment.initialize_db(self._anchored_credentials, self._plugins)
            set_up(connection)
        except (duckdb.Error, DbtRuntimeError, ImportError) as error:
            if is_lock_conflict(error):
                raise
            raise DynamicTableError(f"Cannot open {self}: {error}\nCheck it with `dbt debug`.") from None
        return with_cursor_setup(connection, set_up)

    def __str__(self) -> str:
        return f"target '{self.name}' of profile '{self.profile}'"

    def _require_database(self) -> None:
        if self.type != "duckdb":
            raise DynamicTableError(f"Cannot open {self} as a DuckDB database: its type is {self.type}.")
        if self.credentials.path.startswith(":memory:") and not self.credentials.attach:
            raise DynamicTableError(
                f"The database of {self} is in memory, and ends with each dbt run. Give it a `path`."
            )
        if self.path and not self.path.exists():
            raise DynamicTableError(f"{self.path}, the database of {self}, does not exist. Run `dbt run`.")

    @property
    def _file(self) -> Path | None:
        return _local_file(self.credentials.path) if self.type == "duckdb" else None

    @cached_property
    def _anchored_credentials(self) -> Any:
        """The credentials with absolute paths, and without dbt-duckdb's own slow retries."""
        credentials = copy.copy(self.credentials)
        credentials.path = self._anchored(credentials.path)
        credentials.module_paths = [self._anchored(path) for path in credentials.module_paths or ()]
        credentials.attach = [
            replace(attached, path=self._anchored(attached.path)) if _is_on_file(attached) else attached
            for attached in credentials.attach or ()
        ]
        credentials.retries = None
        return credentials

    @cached_property
    def _plugins(self) -> dict[str, Any]:
        from dbt.adapters.duckdb.environments.local import LocalEnvironment

        # Making an environment also puts `module_paths` on the import path.
        return LocalEnvironment(self._anchored_credentials)._plugins

    def _anchored(self, location: str) -> str:
        file = _local_file(location)
        return str(self.working_dir / file) if file else location


def _local_file(location: str) -> Path | None:
    return None if NOT_A_FILE.match(location) else Path(location).expanduser()


def _is_on_file(attachment: Any) -> bool:
    """The path of any other type, such as postgres, is a connection string."""
    kind = attachment.type or (attachment.options or {}).get("type") or "duckdb"
    return kind.lower() in ("duckdb", "sqlite")
