"""Accepts connections, gives each a thread, and watches over them."""

from __future__ import annotations

import itertools
import logging
import secrets
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from dynamic_tables.address import Address
from dynamic_tables.client_activity import ACTIVE, Activity, SessionActivity
from dynamic_tables.engines.duckdb.client_cursor import ClientCursor
from dynamic_tables.errors import ConfigError, DynamicTableError
from dynamic_tables.names import fold
from dynamic_tables.server import handshake, messages
from dynamic_tables.server.activity import Counters, redacted
from dynamic_tables.server.errors import Disconnected, Fatal, translate
from dynamic_tables.server.limits import Limits
from dynamic_tables.server.logins import Login, Logins
from dynamic_tables.server.protocol import Protocol
from dynamic_tables.server.served import Served
from dynamic_tables.server.session import Session
from dynamic_tables.server.supervisor import Supervisor, shutting_down
from dynamic_tables.server.tls import is_loopback
from dynamic_tables.server.wire import Wire

_log = logging.getLogger("dynamic_tables")
_TICK_SECONDS = 0.05
_MOST_LOGGING_IN = 256
_REFUSALS = {
    "28P01": "password",
    "3D000": "database",
    "53300": "connections",
    "28000": "tls",
    "57014": "timeout",
    "57P01": "shutdown",
}


@dataclass(eq=False)
class _Client:
    id: int
    peer: Address
    wire: Wire
    supervisor: Supervisor
    key: bytes
    """What a request to cancel must name."""
    login: Login | None = None
    session: Session | None = None


class Server:
    def __init__(
        self,
        connect: Callable[[], ClientCursor],
        database: str,
        logins: Logins,
        address: Address,
        tls: ssl.SSLContext | None = None,
        limits: Limits = Limits(),  # noqa: B008
        served: Served | None = None,
    ) -> None:
        self.address, self._served = address, served
        self._connect, self._database, self._logins, self._tls, self._limits = connect, database, logins, tls, limits
        self._counters, self._ids = Counters(), itertools.count(1)
        self._clients: list[_Client] = []
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._deadline = 0.0
        self._thread: threading.Thread | None = None

    def start(self) -> Self:
        family = socket.AF_INET6 if ":" in self.address.host else socket.AF_INET
        try:
            listener = socket.create_server(self.address, family=family, backlog=_MOST_LOGGING_IN)
        except (OSError, UnicodeError) as error:
            raise DynamicTableError(f"Cannot listen on {self.address}: {error}. Choose another address.") from None
        listener.settimeout(_TICK_SECONDS)
        self.address = Address(self.address.host, listener.getsockname()[1])
        self._thread = threading.Thread(target=self._run, args=[listener], name="dynamic-tables-server", daemon=True)
        self._thread.start()
        return self

    def stop(self, grace_seconds: float = 0) -> None:
        """Running statements and open transactions get the grace. On return, every client's cursor is closed."""
        self._deadline = time.monotonic() + grace_seconds
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def __enter__(self) -> Self:
        return self if self._thread else self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def activity(self) -> Activity:
        return self._counters.activity([_activity(c, c.session) for c in self._snapshot() if c.session])

    def _snapshot(self) -> list[_Client]:
        with self._changed:
            return list(self._clients)

    def _run(self, listener: socket.socket) -> None:
        with listener:
            watched_at = 0.0
            while not self._stopping.is_set():
                self._accept(listener)
                if time.monotonic() - watched_at >= _TICK_SECONDS:
                    watched_at = time.monotonic()
                    self._watch()
        while clients := self._snapshot():
            for client in clients:
                client.supervisor.is_draining = True
                if time.monotonic() >= self._deadline:
                    client.supervisor.terminate(shutting_down())
            self._watch()
            with self._changed:
                self._changed.wait_for(lambda: not self._clients, _TICK_SECONDS)

    def _accept(self, listener: socket.socket) -> None:
        try:
            connection, peer = listener.accept()
            _keep_alive(connection)
        except TimeoutError:
            return
        except OSError:
            # Out of descriptors, this thread would spin.
            time.sleep(_TICK_SECONDS)
            return
        number, supervisor = next(self._ids) % (1 << 31), Supervisor(self._limits, self._counters)
        wire = Wire(connection, self._limits.stalled_seconds, supervisor.check_connection)
        client = _Client(number, Address(*peer[:2]), wire, supervisor, number.to_bytes(4) + secrets.token_bytes(4))
        with self._changed:
            # The oldest make way, so that connections that never log in cannot lock others out.
            for oldest in [other for other in self._clients if not other.login][:-_MOST_LOGGING_IN]:
                oldest.supervisor.terminate(Fatal("53300", "too many connections are waiting to log in"))
            try:
                threading.Thread(target=self._serve, args=[client], name="dynamic-tables-client", daemon=True).start()
                self._clients.append(client)
            except RuntimeError:
                connection.close()

    def _watch(self) -> None:
        clients, now = self._snapshot(), time.monotonic()
        current = None
        # While the file cannot be read no one logs in, and those who have done so stay.
        with suppress(ConfigError):
            current = self._logins.all() if clients else []
        for client in clients:
            supervisor = client.supervisor
            if not client.login:
                if now - supervisor.since > self._limits.login_seconds:
                    supervisor.terminate(Fatal("57014", f"the login took over {self._limits.login_seconds:g} s"))
            elif current is not None and client.login not in current and self._is_outdated(client.login):
                supervisor.terminate(Fatal("57P01", "terminating connection because the user was changed or removed"))
            elif supervisor.state == ACTIVE and now - supervisor.since > 1 and client.wire.has_hung_up():
                supervisor.terminate(Fatal("08006", "connection to client lost"))
            supervisor.enforce_limits()

    def _is_outdated(self, login: Login) -> bool:
        with suppress(ConfigError):
            return self._logins.get(login.name) != login
        return False

    def _serve(self, client: _Client) -> None:
        farewell = None
        try:
            if session := self._log_in(client):
                try:
                    client.wire.send(messages.message(b"K", client.key))
                    Protocol(session).serve()
                finally:
                    session.close()
        except Disconnected:
            pass
        except Exception as error:
            cause = translate(error)
            farewell = Fatal(cause.sqlstate, cause.message)
            if not client.session:
                self._counters.count_refusal(_REFUSALS.get(cause.sqlstate, "protocol"))
        finally:
            client.session = client.login = None
            client.wire.close(farewell)
            with self._changed:
                self._clients.remove(client)
                self._changed.notify_all()

    def _log_in(self, client: _Client) -> Session | None:
        startup = handshake.read_startup(client.wire, self._tls)
        if isinstance(startup, handshake.CancelRequest):
            for other in self._snapshot():
                if secrets.compare_digest(other.key, startup.key):
                    other.supervisor.cancel()
            return None
        if self._tls and not client.wire.is_encrypted and not is_loopback(client.peer.host):
            raise Fatal("28000", "the server requires TLS. Connect with sslmode=require, or stricter")
        try:
            login = handshake.authenticate(client.wire, self._logins, startup.user)
        except ConfigError as error:
            _log.warning(error)
            raise Fatal("58030", "the server cannot read its logins") from None
        if fold(startup.database) != fold(self._database):
            raise Fatal("3D000", f'database "{startup.database}" does not exist. Connect to "{self._database}"')
        with self._changed:
            if sum(other.login is not None for other in self._clients) >= self._limits.connections:
                raise Fatal("53300", f"sorry, too many clients already: the limit is {self._limits.connections}")
            client.login = login
        client.session = Session(
            self._connect(),
            login,
            startup.settings,
            client.wire,
            client.supervisor,
            self._limits,
            client.id,
            self._served,
        )
        return client.session


def _activity(client: _Client, session: Session) -> SessionActivity:
    supervisor = client.supervisor
    return SessionActivity(
        id=client.id,
        user=session.login.name,
        application=session.settings["application_name"],
        peer=str(client.peer),
        state=supervisor.state,
        since=time.time() - (time.monotonic() - supervisor.since),
        statement=redacted(supervisor.statement),
    )


def _keep_alive(connection: socket.socket) -> None:
    """An idle client whose machine is gone would otherwise hold its place for ever."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in {"TCP_NODELAY": 1, "TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}.items():
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
