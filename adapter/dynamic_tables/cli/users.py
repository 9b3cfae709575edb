"""The server's logins. Only their file is touched, so it does not matter who holds the database."""

from __future__ import annotations

import sys
from getpass import getpass
from pathlib import Path
from typing import TYPE_CHECKING

from dynamic_tables.cli.context import Context
from dynamic_tables.cli.output import OK, print_json, print_table, tell
from dynamic_tables.errors import ConfigError

if TYPE_CHECKING:
    from dynamic_tables.server import Logins


def user(context: Context) -> int:
    # The server imports Arrow, which no other command should wait for.
    from dynamic_tables.server import Logins

    options, logins = context.options, Logins.beside(_database_file(context))
    if options.action == "add":
        verb = "Replaced" if logins.get(options.name) else "Added"
        logins.add(options.name, _read_password(options.name), options.read_only)
        tell(f"{verb} the user {options.name}, who can {'only read' if options.read_only else 'read and write'}.")
    elif options.action == "remove":
        logins.remove(options.name)
        tell(f"Removed the user {options.name}.")
    if options.json:
        print_json({"name": login.name, "read_only": login.read_only} for login in logins.all())
    elif options.action == "list":
        _list(logins)
    return OK


def _list(logins: Logins) -> None:
    if not (users := logins.all()):
        tell("There are no users. `dbt-dynamic user add NAME` adds one.")
    print_table([{"user": each.name, "access": "read-only" if each.read_only else "read and write"} for each in users])


def _database_file(context: Context) -> Path:
    target = context.target
    if target and (target.type == "trino" or not target.path):
        raise ConfigError(f"{target} is not a DuckDB file, so it has no logins. Choose another target.")
    path = target.path if target and target.path else Path(context.options.database).expanduser().absolute()
    if not path.is_file():
        raise ConfigError(f"There is no database file at {path}. Check the path, or run `dbt run`.")
    return path


def _read_password(name: str) -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    try:
        password, again = getpass(f"Password for {name}: "), getpass("Again: ")
    except EOFError:
        return ""
    if password != again:
        raise ConfigError("The two passwords differ. Try again.")
    return password
