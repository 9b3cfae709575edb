"""The server's side: a socket beside the database, and a session for each connection to it."""

from __future__ import annotations

import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener, answer_challenge, deliver_challenge
from pathlib import Path
from typing import Any

from dynamic_tables.engines.engine import Engine
from dynamic_tables.remote.messages import Endpoint
from dynamic_tables.remote.session import OwnerSession
from dynamic_tables.server.served import Served

_LONGEST_SOCKET_PATH = 100


class OwnerListener:
    def __init__(self, served: Served, tables_of: Callable[[Engine], Any]) -> None:
        self._served, self._tables_of = served, tables_of
        self._key = secrets.token_hex(32)
        self._stopping = threading.Event()
        self.sessions: set[OwnerSession] = set()

    @contextmanager
    def listening(self, home: Path, grace_seconds: float) -> Iterator[None]:
        # A socket's path must be short. Without one, the library picks a private folder, or a pipe on Windows.
        beside = f"{home}.sock"
        address = beside if os.name == "posix" and len(os.fsencode(beside)) <= _LONGEST_SOCKET_PATH else None
        Path(beside).unlink(missing_ok=True)
        with Listener(address, backlog=64) as listener:
            if address:
                os.chmod(address, 0o600)
            accepting = threading.Thread(target=self._accept, args=[listener], daemon=True)
            accepting.start()
            Endpoint(str(listener.address), self._key).write(home)
            try:
                yield
            finally:
                self._drain(grace_seconds)
                Endpoint.file_of(home).unlink(missing_ok=True)
                self._stopping.set()
                # Closing a listener does not wake the thread that waits on it.
                with suppress(OSError):
                    Client(listener.address).close()
                    accepting.join()
                self._end_sessions()

    def _accept(self, listener: Listener) -> None:
        while not self._stopping.is_set():
            with suppress(OSError):
                threading.Thread(target=self._serve, args=[listener.accept()], daemon=True).start()

    def _serve(self, connection: Connection) -> None:
        with connection, suppress(OSError, EOFError, AuthenticationError):
            deliver_challenge(connection, self._key.encode())
            answer_challenge(connection, self._key.encode())
            session = OwnerSession(connection, self._served, self._tables_of)
            self.sessions.add(session)
            try:
                session.serve(self._stopping)
            finally:
                self.sessions.discard(session)

    def _drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.sessions and time.monotonic() < deadline:
            time.sleep(0.05)

    def _end_sessions(self) -> None:
        while self.sessions:
            time.sleep(0.05)
