"""The messages of version 3.0 of the protocol, to and from bytes."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from dynamic_tables.server.errors import SqlError

SSL_REQUEST, GSS_REQUEST, CANCEL_REQUEST = 80877103, 80877104, 80877102
AUTHENTICATED, SASL, SASL_CONTINUE, SASL_FINAL = 0, 10, 11, 12


class Body:
    """Reads the fields of one message, in order."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        if size < 0 or self._at > len(self._data):
            raise SqlError("08P01", "insufficient data left in message")
        return self._data[start : self._at]

    def uint(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def int32(self) -> int:
        return int.from_bytes(self.take(4), signed=True)

    def string(self) -> str:
        end = self._data.find(0, self._at)
        if end < 0:
            raise SqlError("08P01", "invalid string in message")
        return self.take(end + 1 - self._at)[:-1].decode()

    def value(self) -> bytes | None:
        size = self.int32()
        return None if size == -1 else self.take(size)

    def formats(self) -> tuple[bool, ...]:
        """True stands for binary."""
        codes = [self.uint(2) for _ in range(self.uint(2))]
        if any(code > 1 for code in codes):
            raise SqlError("22023", f"unsupported format code: {max(codes)}")
        return tuple(map(bool, codes))

    def end(self) -> None:
        if self._at != len(self._data):
            raise SqlError("08P01", "invalid message format")


class Parse(NamedTuple):
    name: str
    text: str
    oids: list[int]


class Bind(NamedTuple):
    portal: str
    statement: str
    formats: tuple[bool, ...]
    values: list[bytes | None]
    result_formats: tuple[bool, ...]


def read_startup(body: Body) -> dict[str, str]:
    parameters = {name: body.string() for name in iter(body.string, "")}
    body.end()
    return parameters


def read_query(body: Body) -> str:
    text = body.string()
    body.end()
    return text


def read_parse(body: Body) -> Parse:
    parse = Parse(body.string(), body.string(), [body.uint(4) for _ in range(body.uint(2))])
    body.end()
    return parse


def read_bind(body: Body) -> Bind:
    portal, statement, formats = body.string(), body.string(), body.formats()
    values = [body.value() for _ in range(body.uint(2))]
    bind = Bind(portal, statement, each_format(formats, len(values)), values, body.formats())
    body.end()
    return bind


def read_target(body: Body) -> tuple[bool, str]:
    """Of Describe and Close: whether it is a portal rather than a statement, and its name."""
    kind, name = body.take(1), body.string()
    body.end()
    if kind not in (b"S", b"P"):
        raise SqlError("08P01", f"invalid message subtype {kind[0]}")
    return kind == b"P", name


def read_execute(body: Body) -> tuple[str, int | None]:
    portal, limit = body.string(), body.int32()
    body.end()
    return portal, limit if limit > 0 else None


def each_format(formats: tuple[bool, ...], count: int) -> tuple[bool, ...]:
    """No format means text, and a single one holds for all."""
    if len(formats) <= 1:
        return (formats or (False,)) * count
    if len(formats) != count:
        raise SqlError("08P01", f"bind message has {len(formats)} formats for {count} values")
    return formats


def message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + (len(body) + 4).to_bytes(4) + body


def string(text: str) -> bytes:
    return text.replace("\0", "\\0").encode(errors="replace") + b"\0"


PARSE_COMPLETE, BIND_COMPLETE, CLOSE_COMPLETE = message(b"1"), message(b"2"), message(b"3")
NO_DATA, PORTAL_SUSPENDED, EMPTY_QUERY, COPY_DONE = message(b"n"), message(b"s"), message(b"I"), message(b"c")


def execute_prefix(portal: str) -> bytes:
    """How a client's Execute of that portal starts, up to its row limit."""
    return message(b"E", string(portal) + bytes(4))[:-4]


def authentication(step: int, data: bytes = b"") -> bytes:
    return message(b"R", step.to_bytes(4) + data)


def negotiate_version(unknown_options: Sequence[str]) -> bytes:
    return message(b"v", struct.pack("!ii", 3 << 16, len(unknown_options)) + b"".join(map(string, unknown_options)))


def parameter_status(name: str, value: str) -> bytes:
    return message(b"S", string(name) + string(value))


def command_complete(tag: str) -> bytes:
    return message(b"C", string(tag))


def parameter_description(oids: Sequence[int]) -> bytes:
    return message(b"t", struct.pack(f"!H{len(oids)}I", len(oids), *oids))


def field(name: str, oid: int, size: int, modifier: int, is_binary: bool) -> bytes:
    return string(name) + struct.pack("!IhIhih", 0, 0, oid, size, modifier, is_binary)


def row_description(fields: Sequence[bytes]) -> bytes:
    return message(b"T", len(fields).to_bytes(2) + b"".join(fields))


def copy_response(kind: bytes, is_binary: bool, width: int) -> bytes:
    return message(kind, struct.pack("!bH", is_binary, width) + int(is_binary).to_bytes(2) * width)


def report(error: SqlError) -> bytes:
    fields = {"S": error.severity, "V": error.severity, "C": error.sqlstate, "M": error.message}
    fields |= {"D": error.detail, "R": error.routine}
    body = b"".join(string(code + text) for code, text in fields.items() if text or code == "M")
    return message(b"N" if error.severity == "WARNING" else b"E", body + b"\0")
