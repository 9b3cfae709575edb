"""A small read-only HTTP server."""

from __future__ import annotations

import ipaddress
import json
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qs

from dynamic_tables.address import Address
from dynamic_tables.client_activity import HasClients
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.runner.status_publisher import StatusPublisher
from dynamic_tables.runner.timelines import Timelines
from dynamic_tables.web import metrics, views

_log = logging.getLogger("dynamic_tables")
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_STATIC = {f"/{file.name}": file for file in files(__package__).joinpath("static").iterdir()}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Site(NamedTuple):
    """What the pages show."""

    publisher: StatusPublisher
    timelines: Timelines
    server: HasClients | None = None


@contextmanager
def serving(address: Address, site: Site) -> Iterator[str]:
    """Gives the dashboard's URL."""
    try:
        server = _Server(address, site)
    except (OSError, UnicodeError) as error:
        raise DynamicTableError(f"Cannot listen on {address}: {error}. Choose another address.") from None
    if not server.is_private:
        _log.warning(f"Whoever can reach {address} can read the tables' SQL and errors: the dashboard has no login.")
    with server:
        threading.Thread(target=server.serve_forever, name="dynamic-tables-web", daemon=True).start()
        try:
            yield f"http://{Address(address.host, server.server_address[1])}/"
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: Address, site: Site) -> None:
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        super().__init__(address, _Handler)
        self.site, self.host = site, address.host
        self.is_private = _is_loopback(str(self.server_address[0]))

    def handle_error(self, *_: object) -> None:
        _log.debug("A request to the dashboard failed.", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        publisher, timelines, served = self.server.site
        if not self._is_meant_for_us():
            self._send_json({"error": "On loopback, only requests for localhost are served."}, HTTPStatus.FORBIDDEN)
        elif file := _STATIC.get("/index.html" if path == "/" else path):
            self._send(file.read_bytes(), f"{_TYPES[file.name.rpartition('.')[2]]}; charset=utf-8")
        elif path == "/metrics":
            self._send(metrics.metrics(publisher, timelines, served).encode(), metrics.CONTENT_TYPE)
        elif path == "/healthz":
            health = views.health(publisher)
            self._send_json(health, HTTPStatus.OK if health["ok"] else HTTPStatus.SERVICE_UNAVAILABLE)
        elif path == "/api/overview":
            self._send_json(views.overview(publisher, served))
        elif path == "/api/table" and (
            details := views.details(publisher, timelines, parse_qs(query).get("id", [""])[0])
        ):
            self._send_json(details)
        else:
            self._send_json({"error": "There is nothing here."}, HTTPStatus.NOT_FOUND)

    do_HEAD = do_GET

    def log_message(self, *_: Any) -> None:
        pass

    def _is_meant_for_us(self) -> bool:
        """Otherwise any web page could read a loopback server, by pointing its own name at 127.0.0.1."""
        given = self.headers.get("Host", "localhost").lower()
        host = given[1:].partition("]")[0] if given.startswith("[") else given.partition(":")[0]
        return not self.server.is_private or host in ("localhost", self.server.host.lower()) or _is_loopback(host)

    def _send_json(self, content: object, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(json.dumps(content).encode(), "application/json", status)

    def _send(self, body: bytes, content_type: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": content_type, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
