"""What the rules need to know about a column's type, given the engine's name for it."""

from __future__ import annotations

import re

_INTEGER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)|HUGEINT", re.I)
_INTEGER_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 19}
_INTEGER_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}
_DECIMAL = re.compile(r"DECIMAL\((\d+), ?(\d+)\)", re.I)
_TEXT = re.compile(r"VARCHAR(\(\d+\))?|JSON", re.I)
_MOMENT = re.compile(r"DATE|TIMESTAMP\w*(\(\d\))?( WITH TIME ZONE)?", re.I)
_OTHER_PLAIN = re.compile(
    r"BOOLEAN|DATE|UUID|BLOB|VARBINARY|UHUGEINT|BIT|TIME|TIME_NS|TIMESTAMP\w*(\(\d\))?( WITH TIME ZONE)?"
    r"|ENUM\(.*\)|\"NULL\"",
    re.I | re.S,
)


def is_integer(type_: str) -> bool:
    return bool(_INTEGER.fullmatch(type_))


def integer_limits(type_: str) -> tuple[int, int] | None:
    """The least and the greatest value of an integer type of up to 64 bits."""
    if not (bits := _INTEGER_BITS.get(type_.upper().removeprefix("U"))):
        return None
    return (0, 2**bits - 1) if type_.upper().startswith("U") else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def is_float(type_: str) -> bool:
    return type_.upper() in ("DOUBLE", "FLOAT", "REAL")


def is_text(type_: str) -> bool:
    return bool(_TEXT.fullmatch(type_))


def decimal_digits(type_: str) -> tuple[int, int] | None:
    """Precision and scale."""
    match = _DECIMAL.fullmatch(type_)
    return (int(match[1]), int(match[2])) if match else None


def exact_digits(type_: str) -> tuple[int, int] | None:
    """The precision and scale that hold any value of an exact type."""
    digits = _INTEGER_DIGITS.get(type_.upper())
    return (digits, 0) if digits else decimal_digits(type_)


def is_exact_number(type_: str) -> bool:
    return is_integer(type_) or decimal_digits(type_) is not None


def is_number(type_: str) -> bool:
    return is_exact_number(type_) or is_float(type_)


def is_moment(type_: str) -> bool:
    return bool(_MOMENT.fullmatch(type_))


def equal_means_same(type_: str, collated: bool) -> bool:
    """False where equal values can be told apart: 1 month and 30 days, 0.0 and -0.0, 'a' and 'A'."""
    if is_text(type_):
        return not collated
    return is_exact_number(type_) or bool(_OTHER_PLAIN.fullmatch(type_))


def is_comparable(type_: str, collated: bool) -> bool:
    """Whether a stored value may stand for an equal one, after the row that it came from is gone."""
    return is_float(type_) or equal_means_same(type_, collated)
