"""Waiting for a DuckDB file that another process holds."""

import ctypes
import random
import sys
import time
from collections.abc import Callable
from typing import TypeVar

import duckdb

from dynamic_tables.errors import DynamicTableError

T = TypeVar("T")

FIRST_PAUSE = 0.01
# Short, because a busy runner lets go of the file only between refreshes.
LONGEST_PAUSE = 0.2
CONFLICT_MESSAGES = ["Could not set lock on file", "being used by another process", "File is already open in"]
if sys.platform == "win32":
    # DuckDB passes on the system's own words for a sharing violation, which are in the user's language.
    CONFLICT_MESSAGES.append(ctypes.FormatError(32).strip())


def is_lock_conflict(error: BaseException) -> bool:
    return isinstance(error, duckdb.IOException) and any(text in str(error) for text in CONFLICT_MESSAGES)


def wait_for_file(open_file: Callable[[], T], seconds: float, on_wait: Callable[[], None] = lambda: None) -> T:
    """Call `open_file` until the file is free, for at most `seconds`. `on_wait` is told once."""
    deadline = time.monotonic() + seconds
    pause = FIRST_PAUSE
    while True:
        try:
            return open_file()
        except duckdb.IOException as error:
            if not is_lock_conflict(error):
                raise
            if time.monotonic() >= deadline:
                raise DynamicTableError(
                    f"Another process still holds the database after {seconds:g} seconds. "
                    f"Close it, or wait longer. {error}"
                ) from None
        if pause == FIRST_PAUSE:
            on_wait()
        # Uneven pauses cannot fall into step with a process that takes the file at a fixed rate.
        time.sleep(random.uniform(pause / 2, pause))
        pause = min(pause * 2, LONGEST_PAUSE)
