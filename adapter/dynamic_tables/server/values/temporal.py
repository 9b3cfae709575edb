"""Dates, times and intervals. A value is a count of days or microseconds, as DuckDB stores it."""

from __future__ import annotations

import struct
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.values.calendar import (
    DAY,
    DAYS_IN_400_YEARS,
    DAYS_TO_2000,
    EPOCH_ORDINAL,
    SECOND,
    date_text,
    interval_text,
    offset_text,
    time_text,
)
from dynamic_tables.server.values.encoder import Encoder, Inexact
from dynamic_tables.server.values.kernels import STRING, big_endian, concatenate, constant, each, outside, patch

_FIRST_DAY, _END_DAY = 1 - EPOCH_ORDINAL, date.max.toordinal() + 1 - EPOCH_ORDINAL
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_INT64 = pa.int64()
_LARGEST = (1 << 63) - 1


class _Moment(Encoder):
    """DuckDB stores infinity as the largest integer, and its negative."""

    size: int
    day: int

    def finite_text(self, value: int) -> str:
        raise NotImplementedError

    def text(self, value: int) -> bytes:
        if abs(value) == self._infinity:
            return b"infinity" if value > 0 else b"-infinity"
        return self.finite_text(value).encode()

    def binary(self, value: int) -> bytes:
        if abs(value) == self._infinity:
            value -= value < 0
        elif (value := value - DAYS_TO_2000 * self.day) < -self._infinity:
            raise SqlError("22008", "a date is too early for PostgreSQL's binary format")
        return value.to_bytes(self.size, signed=True)

    def binaries(self, values: pa.Array) -> pa.Array:
        shifted = pc.subtract(values, constant(DAYS_TO_2000 * self.day, values.type))
        return patch(big_endian(shifted), values, self._is_remote(values), self.binary)

    @property
    def _infinity(self) -> int:
        return (1 << 8 * self.size - 1) - 1

    def _is_remote(self, values: pa.Array) -> pa.Array:
        return outside(values, _FIRST_DAY * self.day, _END_DAY * self.day)


class Date(_Moment):
    size, day = 4, 1

    def from_python(self, value: date | str) -> int:
        if isinstance(value, str) or value in (date.min, date.max):
            raise Inexact
        return value.toordinal() - EPOCH_ORDINAL

    def from_arrow(self, values: pa.Array) -> pa.Array:
        return values.view(pa.int32())

    def finite_text(self, value: int) -> str:
        text, is_bc = date_text(value)
        return text + " BC" * is_bc

    def texts(self, values: pa.Array) -> pa.Array:
        return patch(values.view(pa.date32()).cast(STRING), values, self._is_remote(values), self.text)


class Timestamp(_Moment):
    size, day = 8, DAY

    def from_python(self, value: datetime | str) -> int:
        if isinstance(value, str) or (naive := value.replace(tzinfo=None)) in (datetime.min, datetime.max):
            raise Inexact
        return (naive - _EPOCH - (value.utcoffset() or timedelta())) // _MICROSECOND

    def from_arrow(self, values: pa.Array) -> pa.Array:
        counts, unit = values.view(_INT64), values.type.unit
        if unit == "us":
            return counts
        is_infinite = pc.equal(pc.abs(counts), constant(_LARGEST, _INT64))
        finite = pc.if_else(is_infinite, constant(0, _INT64), counts).view(pa.timestamp(unit))
        finite = pc.floor_temporal(finite, unit="microsecond") if unit == "ns" else finite
        return pc.if_else(is_infinite, counts, finite.cast(pa.timestamp("us")).view(_INT64))

    def finite_text(self, value: int, zone: str = "") -> str:
        days, microseconds = divmod(value, DAY)
        text, is_bc = date_text(days)
        return f"{text} {time_text(microseconds)}{zone}{' BC' * is_bc}"

    def texts(self, values: pa.Array) -> pa.Array:
        return patch(_clock_texts(values.view(pa.timestamp("us"))), values, self._is_remote(values), self.text)


class TimestampTz(Timestamp):
    """In the session's time zone. If Python does not know that zone, in UTC: it is the same instant."""

    def __init__(self, zone: str) -> None:
        self.has_python_form = zone in ("UTC", "Etc/UTC")
        try:
            self._zone = None if self.has_python_form else ZoneInfo(zone)
            pc.local_timestamp(pa.array([0], pa.timestamp("us", zone)))
        except (LookupError, ValueError, OSError):
            self._zone = None

    def finite_text(self, value: int, zone: str = "") -> str:
        offset = self._offset(value)
        return super().finite_text(value + offset * SECOND, offset_text(offset))

    def texts(self, values: pa.Array) -> pa.Array:
        if not self._zone:
            texts = concatenate(_clock_texts(values.view(pa.timestamp("us"))), b"+00")
            return patch(texts, values, self._is_remote(values), self.text)
        # Arrow knows no daylight saving time after 2037.
        is_odd = outside(values, -(1 << 31) * SECOND, (1 << 31) * SECOND)
        usual = pc.if_else(is_odd, constant(0, _INT64), values)
        local = pc.local_timestamp(usual.view(pa.timestamp("us", self._zone.key)))
        offsets = pc.subtract(local.view(_INT64), usual).dictionary_encode()
        suffixes = each(offsets.dictionary.to_pylist(), lambda offset: offset_text(offset // SECOND))
        return patch(concatenate(_clock_texts(local), suffixes.take(offsets.indices)), values, is_odd, self.text)

    def _offset(self, value: int) -> int:
        if not self._zone:
            return 0
        # Before Python's years a zone has its first offset. After them its last rule repeats with the calendar.
        cycle, last = DAYS_IN_400_YEARS * DAY, (_END_DAY - 2) * DAY
        value = max(value, (_FIRST_DAY + 2) * DAY) if value < last else last - (last - value) % cycle
        offset = datetime.fromtimestamp(value // SECOND, UTC).astimezone(self._zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0


class Time(Encoder):
    has_python_form = False

    def from_arrow(self, values: pa.Array) -> pa.Array:
        return values.cast(pa.time64("us"), safe=False).view(_INT64)

    def text(self, value: int) -> bytes:
        return time_text(value).encode()

    def texts(self, values: pa.Array) -> pa.Array:
        return patch(_clock_texts(values.view(pa.time64("us"))), values, outside(values, 0, DAY), self.text)

    def binaries(self, values: pa.Array) -> pa.Array:
        return big_endian(values)


class TimeTz(Encoder):
    has_python_form = False

    def text(self, value: bytes) -> bytes:
        microseconds, seconds_west = self._parts(value)
        return (time_text(microseconds) + offset_text(-seconds_west)).encode()

    def binary(self, value: bytes) -> bytes:
        return struct.pack("!qi", *self._parts(value))

    def _parts(self, value: bytes) -> tuple[int, int]:
        """DuckDB packs the time above 24 bits of offset, which count westwards from +15:59:59."""
        microseconds, offset = divmod(int.from_bytes(value, "little"), 1 << 24)
        return microseconds, offset - (16 * 3600 - 1)


class Interval(Encoder):
    has_python_form = False
    _MODULUS = 1 << 61
    _ONE_125TH = pow(125, -1, _MODULUS)

    def text(self, value: pa.MonthDayNano) -> bytes:
        return interval_text(value.months, value.days, self._microseconds(value)).encode()

    def binary(self, value: pa.MonthDayNano) -> bytes:
        return struct.pack("!qii", self._microseconds(value), value.days, value.months)

    def _microseconds(self, value: pa.MonthDayNano) -> int:
        """Past 292 years, DuckDB's multiplication by 8 * 125 wraps around. Modular division undoes it."""
        half = self._MODULUS // 2
        return (value.nanoseconds // 8 * self._ONE_125TH + half) % self._MODULUS - half


def _clock_texts(values: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(pc.ascii_rtrim(values.cast(STRING), "0"), ".")
