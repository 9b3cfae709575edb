"""The `dbt-dynamic` command."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Sequence

from dynamic_tables.cli import advise, operations, reports, run, users
from dynamic_tables.cli.arguments import parse_arguments
from dynamic_tables.cli.context import Context
from dynamic_tables.cli.output import FAILED, WRONG_USAGE, tell
from dynamic_tables.errors import ConfigError, DynamicTableError

_COMMANDS = {
    "advise": advise.advise,
    "refresh": operations.refresh,
    "run": run.run,
    "status": reports.status,
    "history": reports.history,
    "explain": reports.explain,
    "verify": reports.verify,
    "orphans": reports.orphans,
    "suspend": operations.suspend,
    "resume": operations.resume,
    "backfill": operations.backfill,
    "drop": operations.drop,
    "prune": operations.prune,
    "user": users.user,
}
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    options = parse_arguments(sys.argv[1:] if argv is None else argv)
    _show_only_warnings()
    try:
        status = _COMMANDS[options.command](Context(options))
        sys.stdout.flush()
        return status
    except DynamicTableError as error:
        tell(f"Error: {error}")
        return WRONG_USAGE if isinstance(error, ConfigError) else FAILED
    except KeyboardInterrupt:
        tell("Interrupted. What had not been committed was rolled back.")
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except Exception as error:
        if options.debug:
            raise
        tell(f"Error: {type(error).__name__}: {error}\nThis is a bug. Run again with --debug, and report the output.")
        return FAILED


def _show_only_warnings() -> None:
    """Importing dbt would otherwise set up a handler that prints every library's chatter."""
    handler = logging.StreamHandler()
    handler.setLevel(logging.WARNING)
    logging.basicConfig(handlers=[handler], format="%(message)s")
