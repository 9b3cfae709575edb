"""From a new connection to a known user: TLS, the startup message and SCRAM."""

from __future__ import annotations

import re
import ssl
from dataclasses import dataclass

from dynamic_tables.server import messages, scram
from dynamic_tables.server.errors import Fatal
from dynamic_tables.server.logins import Login, Logins
from dynamic_tables.server.messages import Body
from dynamic_tables.server.wire import Wire

_LONGEST_MESSAGE = 10_000


@dataclass(frozen=True)
class CancelRequest:
    key: bytes


@dataclass(frozen=True)
class Startup:
    user: str
    database: str
    settings: dict[str, str]


def read_startup(wire: Wire, tls: ssl.SSLContext | None) -> Startup | CancelRequest:
    offers = {messages.SSL_REQUEST, messages.GSS_REQUEST}
    while (code := (body := Body(wire.receive_body(_LONGEST_MESSAGE))).uint(4)) in offers:
        offers.remove(code)
        if code == messages.SSL_REQUEST and tls:
            wire.start_tls(tls)
        else:
            wire.send(b"N")
    if code == messages.CANCEL_REQUEST:
        return CancelRequest(body.take(8))
    major, minor = divmod(code, 1 << 16)
    if major != 3:
        raise Fatal("0A000", f"unsupported frontend protocol {major}.{minor}: server supports 3.0")
    given = messages.read_startup(body)
    extensions = [name for name in given if name.startswith("_pq_.")]
    if minor or extensions:
        wire.send(messages.negotiate_version(extensions))
    if not (user := given.pop("user", "")):
        raise Fatal("28000", "no user name specified in startup packet")
    if given.pop("replication", "off").lower() not in ("off", "false", "no", "0"):
        raise Fatal("0A000", "replication connections are not supported")
    database, options = given.pop("database", "") or user, _options(given.pop("options", ""))
    return Startup(user, database, options | {name: given[name] for name in given if name not in extensions})


def authenticate(wire: Wire, logins: Logins, user: str) -> Login:
    """An unknown user goes through the same steps as a wrong password, to the same error."""
    login, mock = logins.get(user), logins.mock_verifier(user)
    wire.send(messages.authentication(messages.SASL, messages.string(scram.MECHANISM) + b"\0"))
    first = Body(_response(wire))
    if first.string() != scram.MECHANISM:
        raise Fatal("08P01", "client selected an invalid SASL authentication mechanism")
    exchange = scram.Exchange(login.verifier if login else mock, first.value() or b"")
    wire.send(messages.authentication(messages.SASL_CONTINUE, exchange.challenge))
    proof = exchange.finish(_response(wire))
    if not proof or not login:
        raise Fatal("28P01", f'password authentication failed for user "{user}"')
    wire.send(messages.authentication(messages.SASL_FINAL, proof) + messages.authentication(messages.AUTHENTICATED))
    return login


def _response(wire: Wire) -> bytes:
    kind, body = wire.receive(_LONGEST_MESSAGE)
    if kind != b"p":
        raise Fatal("08P01", f"expected SASL response, got message type {kind[0]}")
    return body


def _options(text: str) -> dict[str, str]:
    """libpq's `options`, such as `-c search_path=a --statement-timeout=5s`. A backslash escapes a space."""
    settings = {}
    words = (re.sub(r"\\(.)", r"\1", word) for word in re.findall(r"(?:\\.|\S)+", text))
    for word in words:
        name, equals, value = (next(words, "") if word == "-c" else word[2:]).partition("=")
        if not word.startswith(("-c", "--")) or not equals:
            raise Fatal("42601", "invalid options in startup packet. Write them like -c name=value")
        settings[name.replace("-", "_")] = value
    return settings
