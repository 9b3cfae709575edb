"""DuckDB's lists as PostgreSQL's arrays, in both directions."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dynamic_tables.server.errors import SqlError, unsupported
from dynamic_tables.server.messages import Body
from dynamic_tables.server.values.encoder import Encoder
from dynamic_tables.server.values.kernels import concatenate, constant, each

NULL = b"\xff\xff\xff\xff"
_MOST_DIMENSIONS = 6
_NEEDS_QUOTES = r'(?i)^$|^null$|[{},"\\\s\v]'
_BOUNDS = re.compile(r"\s*(?:\[[-+\d:]+\])+\s*=")
_TOKEN = re.compile(
    r'\s*+(?:([{},])|"((?:[^"\\]++|\\.)*+)"|((?:[^{},"\\\s]++|\\.|\s++(?![{},]))++))', re.DOTALL | re.ASCII
)


class Array(Encoder):
    has_python_form = False

    def __init__(self, element: Encoder, element_oid: int) -> None:
        self._element, self._oid = element, element_oid

    def texts(self, values: pa.Array) -> pa.Array:
        items = self._element.encode(values.flatten(), is_binary=False)
        if not isinstance(self._element, Array):
            escaped = pc.replace_substring(pc.replace_substring(items, "\\", "\\\\"), '"', '\\"')
            items = pc.if_else(pc.match_substring_regex(items, _NEEDS_QUOTES), concatenate(b'"', escaped, b'"'), items)
        lists = _regroup(values, items.fill_null(constant(b"NULL")))
        return concatenate(b"{", pc.binary_join(lists, constant(b",")), b"}")

    def binaries(self, values: pa.Array) -> pa.Array:
        return each(self._binary_items(values).to_pylist(), self.binary)

    def binary(self, value: list[Any]) -> bytes:
        lengths, items, element = [len(value)], value, self._element
        while isinstance(element, Array) and items:
            if None in items or len(set(map(len, items))) > 1:
                raise unsupported("a list of lists is not rectangular, as a binary array must be. Cast it to JSON")
            lengths.append(len(items[0]))
            items, element = [item for inner in items for item in inner], element._element
        bounds = [struct.pack("!ii", length, 1) for length in lengths if items]
        fields = (NULL if item is None else len(item).to_bytes(4) + item for item in items)
        return b"".join([struct.pack("!iiI", len(bounds), None in items, self._oid), *bounds, *fields])

    def _binary_items(self, values: pa.Array) -> pa.Array:
        element, items = self._element, values.flatten()
        return _regroup(
            values, element._binary_items(items) if isinstance(element, Array) else element.encode(items, True)
        )


class Vector(Array):
    """An int2vector, whose text has neither braces nor commas."""

    def texts(self, values: pa.Array) -> pa.Array:
        return pc.binary_join(_regroup(values, self._element.encode(values.flatten(), False)), constant(b" "))

    def binaries(self, values: pa.Array) -> pa.Array:
        return super().binaries(values.cast(pa.large_list(pa.int16())))


def _regroup(lists: pa.Array, items: pa.Array) -> pa.Array:
    """Lists of the same shape, with other items."""
    ends = pc.cumulative_sum(pc.list_value_length(lists).cast(pa.int64()).fill_null(0))
    offsets = pa.concat_arrays([pa.array([0], pa.int64()), ends])
    return pa.LargeListArray.from_arrays(offsets, items, mask=lists.is_null())


def array_from_text(text: str, decode: Callable[[str], Any]) -> list[Any]:
    """DuckDB's lists start at 1, so other bounds are dropped."""
    bounds = _BOUNDS.match(text)
    at = bounds.end() if bounds else 0
    stack: list[list[Any]] = [[]]
    previous = ","
    while (token := _TOKEN.match(text, at)) and len(stack) <= _MOST_DIMENSIONS + 1:
        at, (mark, quoted, bare) = token.end(), token.groups()
        if previous not in {"}": ("{", "}", None), ",": ("}", None)}.get(mark, ("{", ",")):
            break
        if mark == "{":
            stack[-1].append([])
            stack.append(stack[-1][-1])
        elif len(stack) == 1:
            break
        elif mark == "}":
            stack.pop()
            if len(stack) == 1 and not text[at:].strip():
                return stack[0][0]
        elif not mark:
            is_null = bare is not None and bare.upper() == "NULL"
            stack[-1].append(None if is_null else decode(re.sub(r"(?s)\\(.)", r"\1", bare or quoted)))
        previous = mark
    raise SqlError("22P02", f'malformed array literal: "{text[:100]}"')


def array_from_binary(data: bytes, decode: Callable[[int, bytes], Any]) -> list[Any]:
    """`decode` takes the OID of the elements, and one of them."""
    body = Body(data)
    dimensions, _, oid = body.uint(4), body.uint(4), body.uint(4)
    if dimensions > _MOST_DIMENSIONS:
        raise ValueError
    lengths = [(body.uint(4), body.int32())[0] for _ in range(dimensions)]
    fields = [body.value() for _ in range(math.prod(lengths) if lengths else 0)]
    body.end()
    return _nest((None if field is None else decode(oid, field) for field in fields), lengths) if fields else []


def _nest(items: Iterator[Any], lengths: list[int]) -> list[Any]:
    if len(lengths) == 1:
        return list(islice(items, lengths[0]))
    return [_nest(items, lengths[1:]) for _ in range(lengths[0])]
