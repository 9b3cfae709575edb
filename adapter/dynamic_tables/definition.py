"""What a user declared: the query, its config, and where it came from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from dynamic_tables.config import Config


@dataclass(frozen=True)
class DbtInput:
    """A model whose rows or SQL only a dbt run can update."""

    name: str
    reason: str
    unique_id: str


@dataclass(frozen=True)
class Origin:
    """The dbt model behind a table. `refs` are the SQL names of the relations that it refers to."""

    unique_id: str
    name: str
    tags: tuple[str, ...] = ()
    refs: tuple[str, ...] = ()
    project_dir: str = ""
    needs_dbt: tuple[DbtInput, ...] = ()
    target_schema: str = ""
    """That of the target which deployed it, whatever the model's own."""


@dataclass(frozen=True)
class Definition:
    sql: str
    config: Config
    settings: dict[str, Any] = field(default_factory=dict)
    """The session settings that change results, as they were when the table was created."""
    origin: Origin | None = None
    columns_ddl: str | None = None
    """The bracketed columns and constraints of an enforced contract."""

    def without_refresh_settings(self, pinned: dict[str, Any]) -> Definition:
        """For running the query outside its own refresh. `pinned` has those of them that change results."""
        return replace(self, config=replace(self.config, refresh_settings=None), settings=pinned)
