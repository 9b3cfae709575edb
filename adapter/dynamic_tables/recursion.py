"""Expressions are walked recursively, and SQL nests up to the engine's limit of 1,000 levels."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_FRAMES = 10_000
_guard = threading.Lock()
_earlier_limits: list[int] = []


@contextmanager
def deep_recursion() -> Iterator[None]:
    """The limit belongs to the whole process, so the last thread to leave puts back the one that the first found."""
    with _guard:
        _earlier_limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_earlier_limits[-1], _FRAMES))
    try:
        yield
    finally:
        with _guard:
            sys.setrecursionlimit(_earlier_limits.pop())
