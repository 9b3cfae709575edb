"""What a user declared: the query, its config, and where it came from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from dynamic_tables.config import Config
from dynamic_tables.cron import Cron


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
class DataTest:
    """One of a model's dbt data tests. The last five fields are dbt's config of the same names."""

    name: str
    sql: str
    """Gives the rows that fail."""
    refs: tuple[str, ...] = ()
    """The SQL names of the other relations that it reads."""
    severity: str = "error"
    fail_calc: str = "count(*)"
    warn_if: str = "!= 0"
    error_if: str = "!= 0"
    limit: int | None = None


@dataclass(frozen=True)
class Definition:
    sql: str
    config: Config
    settings: dict[str, Any] = field(default_factory=dict)
    """The session settings that change results, as they were when the table was created."""
    origin: Origin | None = None
    columns_ddl: str | None = None
    """The bracketed columns and constraints of an enforced contract."""

    tests: tuple[DataTest, ...] = ()
    """Those that `on_test_failure` runs."""

    @cached_property
    def cron(self) -> Cron | None:
        """In the time zone that the table pins."""
        if not self.config.refresh_cron:
            return None
        settings = {**self.settings, **self.settings.get("session", {}), **(self.config.refresh_settings or {})}
        zones = [str(value) for name, value in settings.items() if name.lower() in ("timezone", "time_zone")]
        return Cron(self.config.refresh_cron, zones[-1] if zones else "UTC")

    def without_refresh_settings(self, pinned: dict[str, Any]) -> Definition:
        """For running the query outside its own refresh. `pinned` has those of them that change results."""
        return replace(self, config=replace(self.config, refresh_settings=None), settings=pinned)
