"""The commands and their flags."""

from __future__ import annotations

import argparse
import math
import os
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

from dynamic_tables.address import parse_address
from dynamic_tables.durations import parse_duration

_PROGRAM = "dbt-dynamic"
_SUMMARIES = {
    "advise": "Say which models are worth converting. It changes nothing.",
    "refresh": "Refresh tables now, parents first.",
    "run": "Keep every table within its target lag, until stopped.",
    "status": "Show each table's state, lag and size.",
    "history": "Show past refreshes, newest first.",
    "explain": "Show the plan, the state DDL and the merge SQL.",
    "verify": "Compare tables with a fresh run of their queries.",
    "orphans": "List tables whose model was removed or renamed.",
    "suspend": "Stop scheduled refreshes of tables. Their dependents wait.",
    "resume": "Start scheduled refreshes again, and forget past failures.",
    "backfill": "Recompute frozen rows.",
    "drop": "Drop tables and their state.",
    "prune": "List, or delete, the cold files that tables no longer read.",
    "user": "Add, remove or list the server's logins.",
}
_SWITCHES = (
    "--json",
    "--debug",
    "--full",
    "--full-refresh",
    "--refresh",
    "--analyze",
    "--orphans",
    "--delete",
    "--read-only",
    "--insecure",
    "-h",
    "--help",
)


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Flags may come before or after the command. Exits with status 2 on wrong usage."""
    place = _place_of_command(argv)
    if place is None:
        overview = _overview()
        overview.parse_args(argv)
        overview.error("name a command")
    parser = _user_parser() if argv[place] == "user" else _parser(argv[place])
    options = parser.parse_intermixed_args([*argv[:place], *argv[place + 1 :]])
    options.command = argv[place]
    project_flags = (options.project_dir, options.profiles_dir, options.target, options.profile, options.vars)
    if options.database is not None and any(project_flags):
        parser.error("--database takes the place of the dbt project: use it, or the project's flags")
    if options.command == "user" and (options.name is None) != (options.action == "list"):
        parser.error("add and remove take a NAME, and list takes none")
    if options.command == "user" and options.read_only and options.action != "add":
        parser.error("--read-only goes with add")
    return options


def _place_of_command(argv: Sequence[str]) -> int | None:
    for place, word in enumerate(argv):
        before = argv[place - 1] if place else ""
        is_value = before.startswith("-") and "=" not in before and before not in _SWITCHES
        if word in _SUMMARIES and not is_value:
            return place
    return None


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=_PROGRAM,
        usage="%(prog)s COMMAND [TABLE ...] [flags]",
        description="Refresh, schedule and inspect dynamic tables.\n\ncommands:\n"
        + "\n".join(f"  {command:<10}{summary}" for command, summary in _SUMMARIES.items()),
        epilog=f"`{_PROGRAM} COMMAND --help` lists a command's own flags.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("command", nargs="?", choices=_SUMMARIES, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version=f"{_PROGRAM} {version('dbt-dynamic-tables')}")
    _add_common_flags(parser)
    return parser


def _parser(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"{_PROGRAM} {command}",
        usage="%(prog)s [TABLE ...] [flags]",
        description=_SUMMARIES[command],
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="TABLE", help="a table's name, or its model's")
    match command:
        case "refresh":
            add("--full", "--full-refresh", action="store_true", help="rebuild the selected tables")
        case "run":
            address, period = _read_by(parse_address), _read_by(parse_duration)
            add("--listen", type=address, metavar="HOST:PORT", help="serve the dashboard, /metrics and /healthz")
            _add_serving_flags(parser)
            add("--recompile-every", type=period, metavar="DURATION", help="call `dbt run` this often, like '1h'")
            add("--recompile-select", nargs="+", metavar="SELECTOR", help="the models for that, in dbt's own syntax")
        case "history":
            add("--limit", type=_count, default=50, metavar="N", help="the most refreshes to show (default: 50)")
        case "explain":
            add("--analyze", action="store_true", help="refresh, and show the statements that ran, with rows and times")
        case "verify":
            add("--refresh", action="store_true", help="refresh first, so that lag is not taken for a difference")
        case "backfill":
            add("--where", default="true", metavar="PREDICATE", help="the rows to recompute (default: all)")
        case "prune":
            add("--delete", action="store_true", help="delete them; name every copy and backup with --copies")
            add(
                "--copies",
                nargs="+",
                action="extend",
                default=[],
                type=os.path.abspath,
                metavar="PATH",
                help="databases whose files must stay",
            )
        case "drop":
            add("--orphans", action="store_true", help="drop the tables that `orphans` lists")
    _add_common_flags(parser)
    return parser


def _user_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"{_PROGRAM} user",
        usage="%(prog)s {add NAME [--read-only] | remove NAME | list} [flags]",
        description=f"{_SUMMARIES['user']} `add` prompts for the password, or reads it from standard input.",
        allow_abbrev=False,
    )
    parser.add_argument("action", choices=("add", "remove", "list"), help=argparse.SUPPRESS)
    parser.add_argument("name", nargs="?", help=argparse.SUPPRESS)
    parser.add_argument("--read-only", action="store_true", help="the user can run only queries of the tables")
    _add_database_and_output_flags(parser)
    return parser


def _add_serving_flags(parser: argparse.ArgumentParser) -> None:
    add, period = parser.add_argument_group("serving").add_argument, _read_by(parse_duration)
    add("--serve", type=_read_by(parse_address), metavar="[HOST:]PORT", help="serve the PostgreSQL protocol")
    add("--tls-cert", type=os.path.abspath, metavar="PATH", help="a certificate, in PEM")
    add("--tls-key", type=os.path.abspath, metavar="PATH", help="its key")
    add("--insecure", action="store_true", help="serve other machines without TLS")
    add("--max-connections", type=_count, metavar="N", help="the most clients at once")
    add("--statement-timeout", type=period, metavar="DURATION", help="the longest that a statement may run")
    add("--idle-transaction-timeout", type=period, metavar="DURATION", help="the longest pause within a transaction")


def _add_common_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("which tables").add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "SELECTOR"}
    add("-s", "--select", help="as in dbt: model, +model+, tag:name", **many)
    add("--exclude", help="leave these out", **many)
    _add_database_and_output_flags(parser)


def _add_database_and_output_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("which database").add_argument
    add("--database", metavar="PATH", help="a DuckDB file, in place of a dbt project")
    add("--project-dir", metavar="DIR", help="as in dbt")
    add("--profiles-dir", metavar="DIR", help="as in dbt")
    add("--profile", metavar="NAME", help="as in dbt")
    add("-t", "--target", metavar="NAME", help="as in dbt")
    add("--vars", metavar="YAML", help="as in dbt")
    add("--wait", type=_wait, default=300.0, metavar="SECONDS", help="for a file that is in use (default: 300)")
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON")
    add("--debug", action="store_true", help="show the traceback of an unexpected error")


def _read_by(parse: Callable[[str], object]) -> Callable[[str], object]:
    def read(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{text!r} {error}") from None

    return read


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 10**9:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to a billion")
    return int(text)


def _wait(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
    return seconds
