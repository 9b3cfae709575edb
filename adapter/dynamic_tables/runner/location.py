"""Where a database is. Unlike a connection, this can be handed to another process."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb

from dynamic_tables.api import DynamicTables
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import slug
from dynamic_tables.project import Target
from dynamic_tables.runner.database import Database, OpenDatabase
from dynamic_tables.runner.shared_file import SharedFile

_SERVER_POLL_SECONDS = 5.0


@dataclass(frozen=True)
class FileLocation:
    path: Path

    def database(self) -> Database:
        self._require_file()
        return SharedFile(self._connect, self.path.name, self.path)

    def _connect(self, read_only: bool) -> duckdb.DuckDBPyConnection:
        self._require_file()
        return duckdb.connect(self.path, read_only=read_only)

    def _require_file(self) -> None:
        # DuckDB would create it.
        if not self.path.is_file():
            raise ConfigError(f"There is no database file at {self.path}. Check --database.")


@dataclass(frozen=True)
class ProjectLocation:
    target: Target

    def database(self) -> Database:
        target = self.target
        if target.type == "trino":
            from dynamic_tables.engines import trino

            home = target.project_dir / "target" / slug(f"{target.profile} {target.name}", 100)
            return OpenDatabase(DynamicTables(trino.connect(target)), str(target), home, _SERVER_POLL_SECONDS)
        if target.path and not target.path.is_file():
            raise ConfigError(f"{target.path}, the database of {target}, does not exist. Run `dbt run`.")
        return SharedFile(lambda _: target.connect(), target.path.name if target.path else str(target), target.path)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy is without the plugins that the target has loaded.
        return ProjectLocation, (replace(self.target),)


Location = FileLocation | ProjectLocation
