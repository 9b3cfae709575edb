"""PostgreSQL's session parameters: their defaults, and which values this server can honour."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from dynamic_tables.server.errors import unsupported

ISOLATION = "repeatable read"
_UNITS = {"d": 86_400_000, "h": 3_600_000, "min": 60_000, "s": 1000, "ms": 1}


class Parameter(NamedTuple):
    name: str
    default: str
    read: Callable[[str], str] | None = None
    """Gives the value as SHOW spells it, or raises ValueError. Without it, the parameter cannot be set."""
    is_reported: bool = False


@lru_cache(64)
def milliseconds(text: str) -> int:
    if not (parts := re.fullmatch(r"\s*(\d{1,10}(?:\.\d+)?)\s*(d|h|min|s|ms)?\s*", text)):
        raise ValueError("Write it like '30s', or 0 for none")
    return round(float(parts[1]) * _UNITS[parts[2] or "ms"])


def isolation(text: str) -> str:
    """A weaker level is met by a stronger one."""
    if text.lower() == "serializable":
        raise unsupported("SERIALIZABLE is not supported: DuckDB has snapshot isolation. Use REPEATABLE READ")
    _one_of("read uncommitted", "read committed", ISOLATION)(text)
    return ISOLATION


def boolean(text: str) -> str:
    word = _one_of("on", "true", "yes", "t", "1", "off", "false", "no", "f", "0")(text)
    return "on" if word in ("on", "true", "yes", "t", "1") else "off"


def _duration(text: str) -> str:
    amount = milliseconds(text)
    return next(f"{amount // size}{unit}" for unit, size in _UNITS.items() if not amount % size) if amount else "0"


def _one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"This server takes {', '.join(choices)}")
        return text.lower()

    return read


def _always_on(text: str) -> str:
    return _one_of("on")(boolean(text))


def _encoding(text: str) -> str:
    """SQL_ASCII asks for the bytes as they are."""
    name = re.sub("[^A-Z0-9]", "", text.upper())
    if name not in ("UTF8", "UNICODE", "SQLASCII"):
        raise ValueError("This server takes UTF8")
    return "SQL_ASCII" if name == "SQLASCII" else "UTF8"


def _date_style(text: str) -> str:
    words = {word.strip() for word in text.upper().split(",")}
    if not words <= {"ISO", "MDY", "DMY", "YMD"}:
        raise ValueError("This server takes ISO")
    return f"ISO, {min(words - {'ISO'}, default='MDY')}"


def _time_zone(text: str) -> str:
    """A number counts hours east. In a POSIX name, which JDBC sends, they count west."""
    if re.fullmatch(r"[-+]?\d{1,2}", text):
        return f"Etc/GMT{-int(text):+d}"
    if posix := re.fullmatch(r"(?:GMT|UTC)([-+])(\d{1,2})(?::(\d\d))?", text.upper()):
        sign, hours, minutes = posix[1], int(posix[2]), int(posix[3] or 0)
        return f"GMT{'+' if sign == '-' else '-'}{hours:02d}:{minutes:02d}" if minutes else f"Etc/GMT{sign}{hours}"
    return text


def _application_name(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text[:63])


_MESSAGE_LEVELS = (*(f"debug{level}" for level in range(1, 6)), "debug", "log", "info", "notice", "warning", "error")
PARAMETERS = {
    parameter.name.lower(): parameter
    for parameter in [
        Parameter("application_name", "", _application_name, is_reported=True),
        Parameter("client_encoding", "UTF8", _encoding, is_reported=True),
        Parameter("DateStyle", "ISO, MDY", _date_style, is_reported=True),
        Parameter("default_transaction_read_only", "off", boolean, is_reported=True),
        Parameter("IntervalStyle", "postgres", _one_of("postgres"), is_reported=True),
        Parameter("search_path", "", str, is_reported=True),
        Parameter("standard_conforming_strings", "on", _always_on, is_reported=True),
        Parameter("TimeZone", "UTC", _time_zone, is_reported=True),
        Parameter("in_hot_standby", "off", is_reported=True),
        Parameter("integer_datetimes", "on", is_reported=True),
        Parameter("is_superuser", "off", is_reported=True),
        Parameter("server_encoding", "UTF8", is_reported=True),
        Parameter("server_version", "16.0", is_reported=True),
        Parameter("session_authorization", "", is_reported=True),
        Parameter("bytea_output", "hex", _one_of("hex")),
        Parameter("client_min_messages", "notice", _one_of(*_MESSAGE_LEVELS)),
        Parameter("default_transaction_isolation", ISOLATION, isolation),
        Parameter("extra_float_digits", "1", _one_of(*map(str, range(-15, 4)))),
        Parameter("idle_in_transaction_session_timeout", "0", _duration),
        Parameter("statement_timeout", "0", _duration),
        Parameter("transaction_isolation", ISOLATION, isolation),
        Parameter("transaction_read_only", "off", boolean),
        Parameter("lc_collate", "C"),
        Parameter("lc_ctype", "C"),
        Parameter("max_identifier_length", "63"),
        Parameter("max_index_keys", "32"),
        Parameter("default_table_access_method", "heap"),
        Parameter("server_version_num", "160000"),
        Parameter("dynamic_tables.query_rewrite", "on", boolean),
        # These concern what DuckDB does not have, or ask for less than it always does.
        Parameter("check_function_bodies", "on", boolean),
        Parameter("default_transaction_deferrable", "off", boolean),
        Parameter("escape_string_warning", "on", boolean),
        Parameter("jit", "off", boolean),
        Parameter("lc_messages", "C", str),
        Parameter("lc_monetary", "C", str),
        Parameter("lock_timeout", "0", _duration),
        Parameter("row_security", "on", boolean),
        Parameter("synchronous_commit", "on", _one_of("on", "off", "local", "remote_write", "remote_apply")),
        Parameter("work_mem", "4MB", str),
        Parameter("xmloption", "content", _one_of("content", "document")),
    ]
}
