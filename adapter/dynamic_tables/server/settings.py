"""The values of one session's parameters. Like PostgreSQL's, they are undone with the transaction that set them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import duckdb

from dynamic_tables.names import literal
from dynamic_tables.server import messages
from dynamic_tables.server.backend import Backend
from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.logins import Login
from dynamic_tables.server.session_parameters import PARAMETERS, milliseconds

_SCHEMA = re.compile(r'(?:"(?:[^"]|"")*"|[^",\s])+')
_HABITUAL_SCHEMAS = ('"$user"', "public")
"""Clients list them whether or not they exist, so they are not looked for again and again."""
_LONGEST_VALUE = 8192


class Values(NamedTuple):
    """Neither is ever changed in place."""

    current: Mapping[str, str]
    after_commit: Mapping[str, str]
    """Without what SET LOCAL has set."""


def is_parameter(name: str) -> bool:
    """A name with a dot is the client's own. Any other that is not PostgreSQL's is DuckDB's."""
    return name in PARAMETERS or "." in name


class Settings:
    def __init__(self, backend: Backend, login: Login, given: Mapping[str, str], most: int) -> None:
        self._backend, self._most = backend, most
        zone, path = backend.ask("SELECT current_setting('TimeZone'), current_setting('search_path')")[0]
        defaults = {name: parameter.default for name, parameter in PARAMETERS.items()} | {
            "timezone": zone,
            "search_path": path or "main",
            "session_authorization": login.name,
            "is_superuser": "off" if login.read_only else "on",
            "default_transaction_read_only": "on" if login.read_only else "off",
        }
        self.values = Values(defaults, defaults)
        self._defaults: Mapping[str, str] = defaults
        self._applied = {"search_path": defaults["search_path"]}
        self._has_own_path = self._path_is_unsettled = self._changed_schemas = False
        self._reported: Mapping[str, str] = {}
        self._apply()
        for name, value in given.items():
            self.set(name.lower(), value)
        self._defaults = self._committed = self.values.current

    def __getitem__(self, name: str) -> str:
        if name not in self.values.current:
            raise _unrecognized(name)
        return self.values.current[name]

    def seconds(self, name: str) -> float:
        return milliseconds(self[name]) / 1000

    def set(self, name: str, text: str | None, is_local: bool = False) -> None:
        """None stands for the value that the session began with."""
        value = self._read(name, self._defaults.get(name, "") if text is None else text)
        if name == "timezone":
            value = self._zone_named(value)
        current, after_commit = self.values
        self.restore(Values({**current, name: value}, after_commit if is_local else {**after_commit, name: value}))

    def reset_all(self) -> None:
        self.restore(Values(self._defaults, self._defaults))

    def restore(self, values: Values) -> None:
        self.values = values
        self._apply()

    def end_transaction(self, is_committed: bool) -> None:
        self._path_is_unsettled |= self._changed_schemas
        self._changed_schemas = False
        if is_committed:
            self._committed = self.values.after_commit
        if self.values.current is not self._committed or self.values.after_commit is not self._committed:
            self.restore(Values(self._committed, self._committed))

    def find_schemas(self) -> None:
        """Before a statement. DuckDB's search path takes only schemas that exist, where PostgreSQL's takes any."""
        if self._path_is_unsettled:
            self._search(self["search_path"])

    def schemas_changed(self) -> None:
        self._changed_schemas = self._path_is_unsettled = self._has_own_path

    def changes(self) -> bytes:
        """The ParameterStatus messages that the client has not had yet."""
        current, reported = self.values.current, self._reported
        if current is reported:
            return b""
        self._reported = current
        changed = [name for name, p in PARAMETERS.items() if p.is_reported and current[name] != reported.get(name)]
        return b"".join(messages.parameter_status(PARAMETERS[name].name, current[name]) for name in changed)

    def _read(self, name: str, text: str) -> str:
        if not is_parameter(name):
            raise _unrecognized(name)
        if len(text) > _LONGEST_VALUE or (name not in self.values.current and len(self.values.current) >= self._most):
            raise SqlError("54000", "the session's parameters are too many or too long")
        if not (read := PARAMETERS[name].read if name in PARAMETERS else str):
            raise SqlError("55P02", f'parameter "{name}" cannot be changed')
        try:
            return read(text)
        except ValueError as error:
            raise SqlError("22023", f'invalid value for parameter "{name}": "{text}". {error}') from None

    def _zone_named(self, name: str) -> str:
        """As DuckDB spells it."""
        try:
            self._backend.ask(f"SET SESSION TimeZone = {literal(name)}")
        except duckdb.NotImplementedException:
            raise SqlError("22023", f'invalid value for parameter "TimeZone": "{name}"') from None
        return self._backend.ask("SELECT current_setting('TimeZone')")[0][0]

    def _apply(self) -> None:
        zone, path = self["timezone"], self["search_path"]
        if zone != self._applied.get("timezone"):
            self._backend.zone = self._applied["timezone"] = self._zone_named(zone)
        if path != self._applied.get("search_path"):
            self._applied["search_path"], self._has_own_path = path, True
            self._search(path)

    def _search(self, path: str) -> None:
        found: list[str] = []
        self._backend.ask("SET SESSION search_path = ''")
        for schema in (listed := _SCHEMA.findall(path)):
            with suppress(duckdb.CatalogException, duckdb.BinderException, duckdb.ParserException):
                self._backend.ask(f"SET SESSION search_path = {literal(','.join([*found, schema]))}")
                found.append(schema)
        self._path_is_unsettled = bool(set(listed) - {*found, *_HABITUAL_SCHEMAS})
        if self._backend.guard:
            self._backend.guard.forget()


def _unrecognized(name: str) -> SqlError:
    return SqlError("42704", f'unrecognized configuration parameter "{name}"')
