"""One client's socket: framing, buffering, and never waiting for ever."""

from __future__ import annotations

import select
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress

from dynamic_tables.server import messages
from dynamic_tables.server.errors import Disconnected, Fatal, SqlError

_TICK_SECONDS = 0.2
_CHUNK = 1 << 16
_HUNG_UP = getattr(select, "POLLRDHUP", 0)


class Wire:
    def __init__(self, connection: socket.socket, stalled_seconds: float, check: Callable[[], None]) -> None:
        """`check` is called again and again during a wait, which it ends by raising."""
        self._socket, self._stalled_seconds, self._check = connection, stalled_seconds, check
        self._received, self._unsent = bytearray(), bytearray()
        connection.settimeout(_TICK_SECONDS)

    @property
    def is_encrypted(self) -> bool:
        return isinstance(self._socket, ssl.SSLSocket)

    @property
    def has_input(self) -> bool:
        return bool(self._received)

    def receive(self, longest: int, may_idle: bool = False) -> tuple[bytes, bytes]:
        """A message's kind and body."""
        self._fill(1, may_idle)
        return self._take(1), self.receive_body(longest)

    def receive_body(self, longest: int) -> bytes:
        size = int.from_bytes(self._take(4)) - 4
        if size < 0:
            raise Fatal("08P01", "invalid message length")
        if size > longest:
            raise Fatal("54000", f"a message of {size:,} bytes is over the limit of {longest:,}")
        return self._take(size)

    def comes_next(self, data: bytes) -> bool:
        """Looks only at what has already arrived."""
        return self._received.startswith(data)

    def send(self, data: bytes | memoryview) -> None:
        self._unsent += data
        if len(self._unsent) >= _CHUNK:
            self.flush()

    def flush(self) -> None:
        since = time.monotonic()
        while self._unsent:
            try:
                del self._unsent[: self._socket.send(self._unsent)]
                since = time.monotonic()
            except TimeoutError:
                self._check_progress(since, "read")
            except OSError:
                raise Disconnected from None
            if self._unsent:
                self._check()

    def start_tls(self, context: ssl.SSLContext) -> None:
        # Bytes that came before the handshake could be a third party's.
        if self._received:
            raise Fatal("08P01", "received unencrypted data after SSL request")
        self.send(b"S")
        self.flush()
        try:
            self._socket = secured = context.wrap_socket(self._socket, server_side=True, do_handshake_on_connect=False)
            while True:
                with suppress(TimeoutError):
                    return secured.do_handshake()
                self._check()
        except OSError:
            raise Disconnected from None

    def has_hung_up(self) -> bool:
        """For another thread to ask, while this one is busy."""
        with suppress(OSError, ValueError, AttributeError):
            poll = select.poll()
            poll.register(self._socket, _HUNG_UP)
            return bool(poll.poll(0))
        return False

    def close(self, error: SqlError | None = None) -> None:
        with self._socket, suppress(OSError):
            self._socket.sendall(self._unsent + (messages.report(error) if error else b""))
            self._socket.shutdown(socket.SHUT_WR)
            # To close with input unread resets the connection, and the client would lose the error.
            deadline = time.monotonic() + 1
            while error and self._socket.recv(_CHUNK) and time.monotonic() < deadline:
                pass

    def _take(self, size: int) -> bytes:
        self._fill(size)
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def _fill(self, size: int, may_idle: bool = False) -> None:
        if len(self._received) >= size:
            return
        self.flush()
        since = time.monotonic()
        while len(self._received) < size:
            self._check()
            try:
                data = self._socket.recv(_CHUNK)
            except TimeoutError:
                if not may_idle:
                    self._check_progress(since, "sent")
                continue
            except OSError:
                raise Disconnected from None
            if not data:
                raise Disconnected
            self._received += data
            since = time.monotonic()

    def _check_progress(self, since: float, verb: str) -> None:
        if time.monotonic() - since > self._stalled_seconds:
            raise Fatal("08006", f"terminating connection: the client {verb} nothing for {self._stalled_seconds:g} s")
