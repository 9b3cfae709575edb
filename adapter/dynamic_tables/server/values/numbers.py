"""Integers, floats and numerics."""

from __future__ import annotations

import math
import struct
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
from duckdb.sqltypes import DuckDBPyType

from dynamic_tables.server.values.encoder import Encoder, render
from dynamic_tables.server.values.kernels import BYTES, STRING, big_endian, concatenate, constant, outside, patch

_NEGATIVE = 0x4000
_NUMERIC_SPECIALS = {0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}
_INT16 = pa.int16()


class Integer(Encoder):
    def __init__(self, size: int) -> None:
        self._size = size

    def binary(self, value: int) -> bytes:
        return value.to_bytes(self._size, signed=True)

    def texts(self, values: pa.Array) -> pa.Array:
        return values.cast(STRING)

    def binaries(self, values: pa.Array) -> pa.Array:
        return big_endian(values.cast(f"int{8 * self._size}"))


class Oid(Integer):
    def binaries(self, values: pa.Array) -> pa.Array:
        return big_endian(values)


class Float(Encoder):
    """The text is the shortest that reads back as the same number."""

    def __init__(self, size: int) -> None:
        self._is_single = size == 4
        self._layout = struct.Struct("!f" if self._is_single else "!d")
        self._exponent_from = 1e6 if self._is_single else 1e15

    def text(self, value: float) -> bytes:
        if not math.isfinite(value):
            return b"NaN" if math.isnan(value) else b"Infinity" if value > 0 else b"-Infinity"
        if self._is_single:
            value = float(pa.scalar(value, pa.float32()).cast(STRING).as_py())
        if not value or 1e-4 <= abs(value) < self._exponent_from:
            return repr(value).removesuffix(".0").encode()
        digits, _, exponent = f"{Decimal(repr(value)).normalize():e}".partition("e")
        return f"{digits}e{int(exponent):+03d}".encode()

    def binary(self, value: float) -> bytes:
        return self._layout.pack(value)

    def texts(self, values: pa.Array) -> pa.Array:
        # Arrow and PostgreSQL turn to exponents at different sizes.
        is_odd = outside(pc.abs(values), 1e-4, min(self._exponent_from, 1e10))
        is_odd = pc.and_(is_odd, pc.not_equal(values, constant(0, values.type)))
        return patch(values.cast(STRING), values, is_odd, self.text)

    def binaries(self, values: pa.Array) -> pa.Array:
        return big_endian(values)


class Numeric(Encoder):
    """Works from the plain decimal text. The binary format has digits in base 10,000, aligned at the point."""

    def __init__(self, duckdb_type: DuckDBPyType, scale: int) -> None:
        self._type, self._scale = duckdb_type, scale
        self._fraction_groups = -(-scale // 4)
        self.has_python_form = duckdb_type.id != "bignum"

    def from_python(self, value: Decimal | int) -> str:
        return f"{value:f}" if isinstance(value, Decimal) else str(value)

    def from_arrow(self, values: pa.Array) -> pa.Array:
        if self._type.id == "hugeint":
            values = values.storage.view(pa.decimal128(38, 0))
        elif isinstance(values, pa.ExtensionArray):
            return render(values, self._type)
        texts = values.cast(STRING)
        if self._scale <= 6:
            return texts
        return patch(texts, texts, pc.match_substring(texts, "E"), lambda text: f"{Decimal(text):f}")

    def binary(self, value: str) -> bytes:
        number = int(value.lstrip("-").replace(".", "")) * 10 ** (-self._scale % 4)
        groups: list[int] = []
        weight = -self._fraction_groups - 1 if number else 0
        while number:
            number, group = divmod(number, 10_000)
            weight += 1
            if group or groups:
                groups.insert(0, group)
        sign = _NEGATIVE * value.startswith("-")
        return struct.pack(f"!{4 + len(groups)}h", len(groups), weight, sign, self._scale, *groups)

    def texts(self, values: pa.Array) -> pa.Array:
        return values

    def binaries(self, values: pa.Array) -> pa.Array:
        digits = pc.replace_substring(pc.ascii_ltrim(values, "-"), ".", "")
        digits = concatenate(digits, b"0" * (-self._scale % 4)).view(STRING)
        count = -(-pc.max(pc.binary_length(digits)).as_py() // 4)
        digits = pc.ascii_lpad(digits, 4 * count, "0")
        # The groups from `start` up to `stop` remain, once those that are zero are cut from both ends.
        start = pc.subtract(_small(count), _groups_in(pc.ascii_ltrim(digits, "0")))
        stop = _groups_in(pc.ascii_rtrim(digits, "0"))
        groups = []
        for place in range(count):
            group = pc.binary_slice(digits.view(BYTES), 4 * place, 4 * place + 4).view(STRING).cast(_INT16)
            remains = pc.and_(pc.less_equal(start, _small(place)), pc.greater(stop, _small(place)))
            groups.append(big_endian(pc.if_else(remains, group, pa.scalar(None, _INT16))))
        is_zero = pc.equal(stop, _small(0))
        header = [
            pc.if_else(is_zero, _small(0), pc.subtract(stop, start)),
            pc.if_else(is_zero, _small(0), pc.subtract(_small(count - self._fraction_groups - 1), start)),
            pc.if_else(pc.starts_with(values, "-"), _small(_NEGATIVE), _small(0)),
        ]
        return concatenate(*map(big_endian, header), self._scale.to_bytes(2), concatenate(*groups, nulls="replace"))


def numeric_from_binary(data: bytes) -> str:
    count, weight, sign, scale = struct.unpack_from("!HhHH", data)
    groups = struct.unpack(f"!{count}H", data[8:])
    if sign in _NUMERIC_SPECIALS:
        return _NUMERIC_SPECIALS[sign]
    if sign not in (0, _NEGATIVE) or any(group > 9999 for group in groups):
        raise ValueError
    digits = "".join(f"{group:04d}" for group in groups) or "0"
    magnitude = Decimal(f"{digits}e{4 * (weight + 1 - count)}")
    return f"{magnitude.copy_negate() if sign else magnitude:.{scale}f}"


def _small(number: int) -> pa.Scalar:
    return constant(number, _INT16)


def _groups_in(digits: pa.Array) -> pa.Array:
    return pc.divide(pc.add(pc.binary_length(digits).cast(_INT16), _small(3)), _small(4))
