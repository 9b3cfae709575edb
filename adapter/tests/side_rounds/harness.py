"""Holds a table's refresh at a known point, for as long as a test likes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from dynamic_tables.names import TableName
from runner.harness import PATIENCE


class Gate:
    """The SQL function `gate(n)` returns n, and blocks while the gate is shut."""

    def __init__(self, db, name="gate"):
        self._open, self._reached = threading.Event(), threading.Event()
        self._open.set()
        db.create_function(name, self._pass, ["BIGINT"], "BIGINT")

    def _pass(self, n):
        if not self._open.is_set():
            self._reached.set()
            self._open.wait(PATIENCE)
        return n

    def open(self):
        self._open.set()

    @contextmanager
    def holding(self, work):
        """Starts `work` on a thread, and yields its future once some query has reached the gate."""
        self._reached.clear()
        self._open.clear()
        with ThreadPoolExecutor(1) as thread:
            future = thread.submit(work)
            future.add_done_callback(lambda _: future.exception() and self._reached.set())
            try:
                assert self._reached.wait(PATIENCE)
                if future.done():
                    future.result()
                yield future
            finally:
                self.open()


def beside_a_runner(tables):
    """Slow tables get side rounds, but nothing is refreshed unless the test asks. Only `gate` makes a table slow."""
    return tables.engine.beside_runner(lambda: {TableName("elsewhere", "main", "hourly"): 3600.0})
