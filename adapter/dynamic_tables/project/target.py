"""One target of a dbt profile, and connections to it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from dynamic_tables.engines.duckdb.profile import ProfileConnector, local_file
from dynamic_tables.errors import DynamicTableError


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

    def connect(self) -> Any:
        """A connection to a DuckDB target."""
        if self.type != "duckdb":
            raise DynamicTableError(f"Cannot open {self} as a DuckDB database: its type is {self.type}.")
        return self._connector.connect()

    def __str__(self) -> str:
        return f"target '{self.name}' of profile '{self.profile}'"

    @property
    def _file(self) -> Path | None:
        return local_file(self.credentials.path) if self.type == "duckdb" else None

    @cached_property
    def _connector(self) -> ProfileConnector:
        return ProfileConnector(str(self), self.credentials, self.working_dir)
