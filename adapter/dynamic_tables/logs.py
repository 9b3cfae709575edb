"""The library's warnings, for a caller in another process."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[logging.LogRecord], None]


@contextmanager
def warnings_to(listener: Listener) -> Iterator[None]:
    """Those of the current thread."""
    log, handler = logging.getLogger("dynamic_tables"), _Forwarder(listener)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


class _Forwarder(logging.Handler):
    def __init__(self, listener: Listener) -> None:
        super().__init__(logging.WARNING)
        self._listener, self._thread = listener, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self._listener(record)
