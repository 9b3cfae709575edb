"""Opens the engine that a dbt target names."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from dynamic_tables.engines.database import Database, OpenDatabase
from dynamic_tables.engines.duckdb.shared_file import SharedFile
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import slug
from dynamic_tables.project import Target

_SERVER_POLL_SECONDS = 5.0


@dataclass(frozen=True)
class ProjectLocation:
    target: Target

    def database(self) -> Database:
        target = self.target
        if target.type == "trino":
            from dynamic_tables.engines import trino

            home = target.project_dir / "target" / slug(f"{target.profile} {target.name}", 100)
            return OpenDatabase(trino.connect(target), str(target), home, _SERVER_POLL_SECONDS)
        if target.path and not target.path.is_file():
            raise ConfigError(f"{target.path}, the database of {target}, does not exist. Run `dbt run`.")
        return SharedFile(lambda _: target.connect(), target.path.name if target.path else str(target), target.path)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy is without the plugins that the target has loaded.
        return ProjectLocation, (replace(self.target),)
