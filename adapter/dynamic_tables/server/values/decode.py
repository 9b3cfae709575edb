"""A client's values, as text that DuckDB casts to the same value. Blobs stay bytes, and arrays become lists."""

from __future__ import annotations

import re
import struct
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

from dynamic_tables.server.errors import SqlError, unsupported
from dynamic_tables.server.values import types
from dynamic_tables.server.values.arrays import array_from_binary, array_from_text
from dynamic_tables.server.values.calendar import DAY, DAYS_TO_2000, date_text, offset_text, time_text
from dynamic_tables.server.values.numbers import numeric_from_binary
from dynamic_tables.server.values.types import PgType

Value = str | bytes | list[Any] | None

DIFFERENT = {
    types.BOOL: r"^\s*(?i:on|off)\s*$",
    types.DATE: r" BC$|^\d+-\d+-\d+ [-+]",
    types.TIMESTAMP: r" BC$",
    types.TIMESTAMPTZ: r" BC$",
    types.INTERVAL: r"^P[-\dT]|(^| )\+\d",
}
"""The spellings that DuckDB reads otherwise than PostgreSQL, or not at all. Blobs and arrays differ altogether."""
MAY_DIFFER = re.compile("|".join([r"^\{|^\[-?\d+:|\\", *DIFFERENT.values()]))
"""Of a text whose type is not known."""
_AMOUNT = r"(?:(-?\d+(?:\.\d+)?){})?"
_ISO_INTERVAL = re.compile(f"P{''.join(map(_AMOUNT.format, 'YMWD'))}(?:T{''.join(map(_AMOUNT.format, 'HMS'))})?")
_ISO_UNITS = ("years", "months", "weeks", "days", "hours", "minutes", "seconds")


def from_text(kind: PgType, text: str) -> Value:
    if kind.element:
        # No array of PostgreSQL's looks like DuckDB's own [1, 2].
        is_list = text.startswith("[") and text.endswith("]")
        return text if is_list else array_from_text(text, partial(from_text, kind.element))
    try:
        return _FROM_TEXT[kind](text) if kind in _FROM_TEXT else text
    except ValueError:
        raise SqlError("22P02", f'invalid input syntax for type {kind.name}: "{text[:100]}"') from None


def from_binary(oid: int, data: bytes) -> Value:
    if not (kind := types.BY_OID.get(oid)):
        raise unsupported(f"the type with OID {oid} has no binary format here. Send it as text")
    try:
        if kind.element:
            return array_from_binary(data, _element_from_binary)
        return _FROM_BINARY.get(kind, bytes.decode)(data)
    except UnicodeError:
        raise
    except (ValueError, struct.error, SqlError):
        raise SqlError("22P03", f"incorrect binary data format for type {kind.name}") from None


def _element_from_binary(oid: int, data: bytes) -> Value:
    if oid in types.BY_OID and types.BY_OID[oid].element:
        raise ValueError
    return from_binary(oid, data)


def _blob(text: str) -> bytes:
    if text.startswith("\\x"):
        return bytes.fromhex(text[2:])

    def unescaped(escape: re.Match[bytes]) -> bytes:
        return b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 8)])

    return re.sub(rb"\\(\\|[0-3][0-7]{2}|)", unescaped, text.encode())


def _era(text: str) -> str:
    return re.sub(r"^(\d+-\d+-\d+)(.*) BC$", r"\1 (BC)\2", text) if text.endswith(" BC") else text


def _interval(text: str) -> str:
    if iso := _ISO_INTERVAL.fullmatch(text):
        return " ".join(f"{amount} {unit}" for amount, unit in zip(iso.groups(), _ISO_UNITS, strict=True) if amount)
    return re.sub(r"(^| )\+", r"\1", text)


def _number(layout: str, data: bytes) -> str:
    return repr(struct.unpack(layout, data)[0])


def _moment(layout: str, day: int, zone: str, data: bytes) -> str:
    (value,) = struct.unpack(layout, data)
    if max(value, ~value) == (1 << 8 * len(data) - 1) - 1:
        return "infinity" if value > 0 else "-infinity"
    days, microseconds = divmod(value, day)
    text, is_bc = date_text(days + DAYS_TO_2000)
    return text + " (BC)" * is_bc + (f" {time_text(microseconds)}{zone}" if day == DAY else "")


def _time_with_zone(data: bytes) -> str:
    microseconds, seconds_west = struct.unpack("!qi", data)
    return time_text(microseconds) + offset_text(-seconds_west)


def _bits(data: bytes) -> str:
    (length,) = struct.unpack_from("!I", data)
    if len(data) != 4 + (length + 7) // 8:
        raise ValueError
    return "".join(f"{byte:08b}" for byte in data[4:])[:length]


_FROM_TEXT: dict[PgType, Callable[[str], Value]] = {
    types.BOOL: lambda text: {"on": "true", "off": "false"}.get(text.strip().lower(), text),
    types.BYTEA: _blob,
    # JDBC writes a date with its zone.
    types.DATE: lambda text: _era(re.sub(r"^(\d+-\d+-\d+(?: BC)?) [-+][\d:]+", r"\1", text)),
    types.TIMESTAMP: _era,
    types.TIMESTAMPTZ: _era,
    types.INTERVAL: _interval,
}
_FROM_BINARY: dict[PgType, Callable[[bytes], Value]] = {
    types.BOOL: partial(_number, "!?"),
    types.BYTEA: bytes,
    types.INT2: partial(_number, "!h"),
    types.INT4: partial(_number, "!i"),
    types.INT8: partial(_number, "!q"),
    types.OID: partial(_number, "!I"),
    types.FLOAT4: partial(_number, "!f"),
    types.FLOAT8: partial(_number, "!d"),
    types.NUMERIC: numeric_from_binary,
    types.DATE: partial(_moment, "!i", 1, ""),
    types.TIMESTAMP: partial(_moment, "!q", DAY, ""),
    types.TIMESTAMPTZ: partial(_moment, "!q", DAY, "+00"),
    types.TIME: lambda data: time_text(*struct.unpack("!q", data)),
    types.TIMETZ: _time_with_zone,
    types.INTERVAL: lambda data: "{2} months {1} days {0} microseconds".format(*struct.unpack("!qii", data)),
    types.UUID: lambda data: str(uuid.UUID(bytes=data)),
    types.JSONB: lambda data: data.removeprefix(b"\1").decode(),
    types.BIT: _bits,
    types.VARBIT: _bits,
}
