"""Lengths of time, as people write them in config."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import timedelta

_DAY = 86400
_SPELLINGS = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    _DAY: "d day days",
    7 * _DAY: "w week weeks",
    30 * _DAY: "month months",
    365 * _DAY: "y year years",
}
_UNITS = {unit: seconds for seconds, units in _SPELLINGS.items() for unit in units.split()}
_TERM = r"(\d{1,12}(?:\.\d+)?)\s*([a-z]+)\s*"
_LONGEST = 1000 * 365 * _DAY


@dataclass(frozen=True)
class Duration:
    seconds: float
    text: str = field(compare=False)

    @property
    def delta(self) -> timedelta:
        return timedelta(seconds=self.seconds)

    def __str__(self) -> str:
        return self.text


class _Immediate(Duration):
    """The lag that the server's readers never see. To everyone else it is one second, though it equals no duration."""


IMMEDIATE = _Immediate(1, "immediate")


def parse_duration(value: object) -> Duration:
    """Raises ValueError with the words that follow the value in an error message."""
    text = value.strip().lower() if isinstance(value, str) else ""
    terms = re.findall(_TERM, text) if re.fullmatch(f"(?:{_TERM})+", text) else []
    if not terms or any(unit not in _UNITS for _, unit in terms):
        raise ValueError("is not a duration. Write it like '5 minutes'")
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in terms)
    if not 1 <= seconds <= _LONGEST:
        raise ValueError("is out of range. Use a duration from '1 second' to '1000 years'")
    return Duration(seconds, str(value).strip())
