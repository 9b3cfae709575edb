"""A profile's password, TLS and retries, against small servers of our own that speak Trino's protocol."""

import base64
import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dynamic_tables import DynamicTableError
from dynamic_tables.engines.trino import connect
from dynamic_tables.project import find_target
from integration_tests.trino.cluster import HOST, free_port, profile

pytestmark = pytest.mark.short
VARCHAR = {"name": "zone", "type": "varchar", "typeSignature": {"rawType": "varchar", "arguments": [{"value": 9}]}}
ANSWER = {"id": "1", "infoUri": "", "stats": {}, "columns": [VARCHAR], "data": [["UTC"]]}


@contextmanager
def server(statuses=(), certificate=None):
    """Answers with each of `statuses`, and then with one row. Gives its port and the headers that it received."""
    received, waiting = [], list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            received.append(self.headers)
            self.send_response(waiting.pop(0) if waiting else 200)
            self.end_headers()
            self.wfile.write(json.dumps(ANSWER).encode())

    with HTTPServer((HOST, 0), Handler) as listener:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            listener.socket = context.wrap_socket(listener.socket, server_side=True)
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield listener.server_port, received
        finally:
            listener.shutdown()


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):  # `requests` lets these override a session's own.
        monkeypatch.delenv(name, raising=False)
    file = tmp_path / "server.pem"
    request = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:{HOST}".split()
    subprocess.run([*request, "-out", file, "-keyout", file.with_suffix(".key")], check=True, capture_output=True)
    return file


def ask(shop, port, **keys):
    shop.write("profiles.yml", {"shop": {"target": "dev", "outputs": {"dev": profile(port, "sales") | keys}}})
    return connect(find_target(shop.directory, shop.directory, "dev", "shop", {})).settings("iceberg")["time_zone"]


def test_a_password_goes_over_verified_tls(shop, certificate):
    keys = {"method": "ldap", "password": "secret", "session_properties": {"query_max_run_time": "1h"}, "retries": 1}
    with server(certificate=certificate) as (port, received):
        with pytest.raises(DynamicTableError, match="CERTIFICATE_VERIFY_FAILED"):
            ask(shop, port, **keys)
        assert received == []
        assert ask(shop, port, **keys, cert=str(certificate)) == "UTC"
    assert received[0]["Authorization"] == "Basic " + base64.b64encode(b"dbt:secret").decode()
    assert received[0]["X-Trino-Session"] == "query_max_run_time=1h"


def test_retries_follow_the_profile(shop):
    with server([503, 503]) as (port, received):
        assert ask(shop, port, retries=3) == "UTC" and len(received) == 3
    with server([503, 503]) as (port, _), pytest.raises(DynamicTableError, match="Cannot use Trino at .*503"):
        ask(shop, port, retries=2)


def test_a_server_that_is_down_is_named(shop):
    port = free_port()
    with pytest.raises(DynamicTableError, match=f"Cannot use Trino at {HOST}:{port}.*dbt debug"):
        ask(shop, port, retries=1)
