"""Runs one round in a process of its own, which may die without taking the runner along."""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dynamic_tables.engines.database import Busy, Location, WriteDetector
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName
from dynamic_tables.refresh.databases import run_rounds
from dynamic_tables.refresh.request import Request
from dynamic_tables.results import Outcome

_WAIT_SECONDS = 30.0


class Died(DynamicTableError):
    pass


@dataclass(frozen=True)
class Finished:
    outcome: Outcome
    write_detector: WriteDetector


class IsolatedRound:
    def __init__(self, location: Location) -> None:
        self._location = location
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, request: Request, write_detector: WriteDetector, on_start: Callable[[TableName], None]) -> Finished:
        command = [sys.executable, "-P", "-c", f"from {__name__} import work; work()"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin and process.stdout
            self._process = process
            with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):
                pickle.dump((self._location, request, write_detector), process.stdin)
                process.stdin.flush()
                while isinstance(message := pickle.load(process.stdout), TableName):
                    on_start(message)
                if isinstance(message, DynamicTableError):
                    raise message
                return message
        raise Died(_cause_of_death(process.returncode))

    def kill(self) -> None:
        if self._process:
            self._process.kill()


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"the process of its isolated refresh ended with status {status}"
    hint = ", as happens when memory runs out; set memory_limit in refresh_settings" * (status == -9)
    return f"the process of its isolated refresh was killed by {signal.Signals(-status).name}{hint}"


def work() -> None:
    """The child's side. Both pipes carry pickles, between two processes of one program."""
    # These often go to a whole group of processes. The runner decides when this one ends.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with suppress(OSError):
        # Linux then picks this process, and not the runner, when memory runs out.
        Path("/proc/self/oom_score_adj").write_text("1000")
    location, request, write_detector = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        database = location.database()
        database.write_detector = write_detector
        with database.open(_WAIT_SECONDS) as engine:
            outcome = run_rounds(engine, request, lambda table: pickle.dump(table, replies))
        pickle.dump(Finished(outcome, database.write_detector), replies)
    except DynamicTableError as error:
        pickle.dump((Busy if isinstance(error, Busy) else DynamicTableError)(str(error)), replies)


def _end_with_parent() -> None:
    """A child that outlived a killed runner would keep the file from the next one."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
