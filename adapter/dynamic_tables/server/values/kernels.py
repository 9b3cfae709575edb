"""Small steps on whole Arrow arrays, of which the encoders are made."""

from __future__ import annotations

import array
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

BYTES, STRING = pa.large_binary(), pa.large_string()
_TYPECODES = {2: "h", 4: "i", 8: "q"}


@lru_cache(1024)
def constant(value: bytes | int | float, kind: pa.DataType = BYTES) -> pa.Scalar:
    """Arrow takes longer to guess the type of a Python value than to run a small kernel."""
    return pa.scalar(value, kind)


def big_endian(numbers: pa.Array) -> pa.Array:
    width = numbers.type.byte_width
    validity, data = numbers.buffers()
    swapped = array.array(_TYPECODES[width])
    swapped.frombytes(memoryview(data)[: (numbers.offset + len(numbers)) * width])
    swapped.byteswap()
    buffers = [validity, pa.py_buffer(swapped)]
    return pa.Array.from_buffers(pa.binary(width), len(numbers), buffers, offset=numbers.offset).cast(BYTES)


def concatenate(*parts: pa.Array | bytes, nulls: str = "emit_null") -> pa.Array:
    """Row by row. With `nulls="replace"`, a null part counts as empty."""
    arrays = [constant(part) if isinstance(part, bytes) else part.cast(BYTES) for part in parts]
    return pc.binary_join_element_wise(*arrays, constant(b""), null_handling=nulls)


def sizes(values: pa.Array) -> pa.Array:
    return pc.binary_length(values).cast(pa.int32())


def outside(numbers: pa.Array, low: float, high: float) -> pa.Array:
    """True for NaN too."""
    above, below = (
        pc.greater_equal(numbers, constant(low, numbers.type)),
        pc.less(numbers, constant(high, numbers.type)),
    )
    return pc.invert(pc.and_(above, below))


def patch(results: pa.Array, values: pa.Array, is_odd: pa.Array, convert: Callable[[Any], Any]) -> pa.Array:
    """Converts the few values that a kernel gets wrong again, one at a time."""
    if not is_odd.true_count:
        return results
    is_odd = is_odd.fill_null(False)
    return pc.replace_with_mask(results, is_odd, each(values.filter(is_odd).to_pylist(), convert, results.type))


def each(values: list[Any], convert: Callable[[Any], Any], kind: pa.DataType = BYTES) -> pa.Array:
    return pa.array([None if value is None else convert(value) for value in values], kind)


def content(values: pa.Array) -> memoryview:
    """All the values, end to end, without a copy."""
    _, offsets, data = values.buffers()
    bounds = memoryview(offsets).cast("q")
    return memoryview(data)[bounds[values.offset] : bounds[values.offset + len(values)]]
