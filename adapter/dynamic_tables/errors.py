"""The errors that this package raises."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

UNREACHABLE = "cannot be reached"
"""In the message about a source that is down. That is no fault of a table, so the runner keeps trying."""
OCCUPIED = "cannot be read for now"
"""The same, for a source that is locked or has no slot to spare."""


class DynamicTableError(Exception):
    """A problem that the user can act on. The message names the table, the cause and the next step."""


class ConfigError(DynamicTableError):
    """A config key, a value or a name is wrong."""


class EngineError(DynamicTableError):
    """The database rejected a statement."""


class Interrupted(DynamicTableError):
    """A refresh was cancelled, and rolled back."""


class TimedOut(EngineError):
    """A statement ran past the time that a setting allows it."""


class PlanningAborted(EngineError):
    """Something that the planner tried ended the transaction."""


class EarlierQueryFails(DynamicTableError):
    """The query that made a table's frozen rows no longer runs."""


class Held(DynamicTableError):
    """Data tests fail on a table's new rows, and `on_test_failure` is `hold`."""

    def __init__(self, message: str, tests: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.tests = list(tests)


class Unsupported(Exception):
    """The planner has no operator for a construct, so the query around it is run as written."""


class Drift(Exception):
    """A stored table does not hold what earlier refreshes left in it."""


class StartAgain(Exception):
    """The round must be rolled back, and run again from a new snapshot."""


class NotCaptured(StartAgain):
    """A side round needs more of a source than was captured for it, as after DDL."""


@contextmanager
def naming(table: object) -> Iterator[None]:
    """Says which table an error is about, where no round does."""
    try:
        yield
    except EngineError as error:
        raise EngineError(f"{table}: {str(error).rstrip('.')}. Fix the query or its sources.") from None
    except ConfigError as error:
        raise ConfigError(f"{table}: {error}") from None
