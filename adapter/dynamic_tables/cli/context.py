"""What every command starts from: its flags, its database and its tables."""

from __future__ import annotations

import argparse
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from dynamic_tables.api import DynamicTables
from dynamic_tables.cli.output import tell
from dynamic_tables.cli.selection import Selection
from dynamic_tables.engines.database import Database, Location
from dynamic_tables.engines.duckdb.shared_file import FileLocation
from dynamic_tables.errors import ConfigError, DynamicTableError, EngineError
from dynamic_tables.locations import ProjectLocation
from dynamic_tables.names import TableName
from dynamic_tables.project import Target, find_target
from dynamic_tables.remote.client import RemoteTables, connect_to_server
from dynamic_tables.reports.status import TableStatus
from dynamic_tables.runner.confirmed_times import read_statuses
from dynamic_tables.runner.status_file import RunnerStatus, StatusFile

T = TypeVar("T")


class Context:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.target = _find_target(options) if options.database is None else None
        self.location: Location = (
            ProjectLocation(self.target)
            if self.target
            else FileLocation(Path(options.database).expanduser().absolute())
        )
        if self.target:
            os.chdir(self.target.working_dir)

    @cached_property
    def database(self) -> Database:
        return self.location.database()

    @cached_property
    def status_file(self) -> StatusFile | None:
        return StatusFile(self.database.home) if self.database.home else None

    @property
    def selectors(self) -> list[str]:
        return [*self.options.names, *self.options.select]

    @contextmanager
    def open(self, read_only: bool = False, wait: float | None = None) -> Iterator[DynamicTables]:
        """With a `wait` of its own, it waits in silence."""

        def on_wait() -> None:
            if wait is None:
                tell(f"Another process holds {self.database.label}. Waiting for up to {self.options.wait:g} seconds.")

        if server := self.database.home and connect_to_server(self.database.home):
            with closing(server):
                yield cast(DynamicTables, RemoteTables(server))
        else:
            with self.database.open(self.options.wait if wait is None else wait, on_wait, read_only) as engine:
                yield DynamicTables(engine)

    def read(self, look: Callable[[DynamicTables], T], wait: float | None = None) -> T:
        """Shares the file with other readers, unless its catalog must be migrated first."""
        try:
            with self.open(read_only=True, wait=wait) as tables:
                return look(tables)
        except EngineError as error:
            if "read-only" not in str(error):
                raise
        with self.open(wait=wait) as tables:
            return look(tables)

    def select(self, tables: Sequence[TableStatus]) -> list[TableName]:
        schema = self.target.credentials.schema if self.target else None
        return Selection(tables, schema).pick(self.selectors, self.options.exclude)

    def selected(self, tables: DynamicTables) -> list[TableName]:
        return self.select(tables.apply(read_statuses))

    def runner_status(self) -> RunnerStatus | None:
        return self.status_file.read() if self.status_file else None

    def command_line(self, *words: str) -> str:
        """For a shell in any directory. `--vars` is left out, since it may hold secrets."""
        if not (target := self.target):
            return shlex.join(["dbt-dynamic", *words, "--database", str(self.database.home)])
        flags = {"--project-dir": target.project_dir, "--profiles-dir": target.profiles_dir, "--target": target.name}
        flags |= {"--profile": target.profile} if self.options.profile else {}
        line = shlex.join(["dbt-dynamic", *words, *(str(word) for flag in flags.items() for word in flag)])
        # A profile's relative paths start where dbt was run.
        is_elsewhere = target.path and target.working_dir != target.project_dir
        return f"cd {shlex.quote(str(target.working_dir))} && {line}" if is_elsewhere else line

    def require_selection(self) -> None:
        if not self.selectors:
            raise ConfigError(f"Name the tables to {self.options.command}, or use --select '*' for all of them.")

    def require_project(self, purpose: str) -> Target:
        if not self.target:
            raise ConfigError(f"{purpose} needs the dbt project. Use --project-dir in place of --database.")
        return self.target


def _find_target(options: argparse.Namespace) -> Target:
    variables = _variables(options.vars)
    try:
        return find_target(options.project_dir, options.profiles_dir, options.target, options.profile, variables)
    except DynamicTableError as error:
        raise ConfigError(str(error)) from None


def _variables(text: str | None) -> dict[str, Any]:
    import yaml

    try:
        variables = yaml.safe_load(text or "{}")
    except yaml.YAMLError:
        variables = None
    if not isinstance(variables, dict):
        raise ConfigError(f"--vars {text!r} is not a YAML map. Write it like '{{key: value}}'.")
    return variables
