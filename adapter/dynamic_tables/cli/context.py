"""What every command starts from: its flags, its database and its tables."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from dynamic_tables.api import DynamicTables
from dynamic_tables.cli.output import tell
from dynamic_tables.cli.selection import Selection
from dynamic_tables.errors import ConfigError, DynamicTableError, EngineError
from dynamic_tables.names import TableName
from dynamic_tables.project import Target, find_target
from dynamic_tables.runner.database import Database
from dynamic_tables.runner.graph import Graph
from dynamic_tables.runner.location import FileLocation, Location, ProjectLocation
from dynamic_tables.runner.notice import Notice, NoticeFile
from dynamic_tables.runner.standing import Standing, standings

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
    def notice_file(self) -> NoticeFile | None:
        return NoticeFile(self.database.home) if self.database.home else None

    @property
    def selectors(self) -> list[str]:
        return [*self.options.names, *self.options.select]

    def open(self, read_only: bool = False, wait: float | None = None) -> AbstractContextManager[DynamicTables]:
        if wait is not None:
            return self.database.open(wait, read_only=read_only)
        message = f"Another process holds {self.database.label}. Waiting for up to {self.options.wait:g} seconds."
        return self.database.open(self.options.wait, lambda: tell(message), read_only)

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

    def select(self, tables: Sequence[Standing]) -> list[TableName]:
        schema = self.target.credentials.schema if self.target else "main"
        return Selection(tables, schema).pick(self.selectors, self.options.exclude)

    def selected(self, tables: DynamicTables) -> list[TableName]:
        return self.select(standings(Graph.read(tables, state_bytes={})))

    def notice(self) -> Notice | None:
        return self.notice_file.read() if self.notice_file else None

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
