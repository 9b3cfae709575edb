"""The columns of a result, and its rows as messages."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from duckdb.sqltypes import DuckDBPyType

from dynamic_tables.server import messages
from dynamic_tables.server.values import numbers, temporal, types
from dynamic_tables.server.values.arrays import NULL, Array, Vector
from dynamic_tables.server.values.encoder import Bits, Blob, Boolean, Encoder, Rendered, Text, Uuid
from dynamic_tables.server.values.kernels import big_endian, concatenate, constant, content, sizes
from dynamic_tables.server.values.types import PgType

Batch: TypeAlias = pa.RecordBatch | list[list[Any]]
"""The rows of a list have been through `Encoder.from_python`."""
_INT32 = pa.int32()
_PLAIN: dict[PgType, Encoder] = {
    types.BOOL: Boolean(),
    types.BYTEA: Blob(),
    types.UUID: Uuid(),
    types.JSON: Text(),
    types.DATE: temporal.Date(),
    types.TIME: temporal.Time(),
    types.TIMETZ: temporal.TimeTz(),
    types.INTERVAL: temporal.Interval(),
    **{kind: numbers.Integer(kind.size) for kind in (types.INT2, types.INT4, types.INT8)},
    **{kind: numbers.Float(kind.size) for kind in (types.FLOAT4, types.FLOAT8)},
}


@dataclass(frozen=True)
class Column:
    name: str
    type: PgType
    modifier: int
    encoder: Encoder
    is_untyped: bool
    """It holds only NULL, so it passes for any type."""


def column(name: str, duckdb_type: DuckDBPyType, zone: str) -> Column:
    if name in ("indkey", "indoption") and str(duckdb_type) == "USMALLINT[]":
        # Of pg_index, whose readers depend on a type that DuckDB has nothing like.
        return Column(name, types.INT2VECTOR, -1, Vector(_PLAIN[types.INT2], types.INT2.oid), False)
    modifier = -1
    if duckdb_type.id == "decimal":
        details = types.details(duckdb_type)
        modifier = (details["precision"] << 16 | details["scale"]) + 4
    return Column(name, types.counterpart(duckdb_type), modifier, _encoder(duckdb_type, zone), duckdb_type.id == "null")


def row_description(columns: Sequence[Column], formats: Sequence[bool]) -> bytes:
    pairs = zip(columns, formats, strict=True)
    return messages.row_description([messages.field(c.name, c.type.oid, c.type.size, c.modifier, f) for c, f in pairs])


def data_rows(
    batch: Batch, columns: Sequence[Column], formats: Sequence[bool], kind: bytes = b"D"
) -> bytes | memoryview:
    """A message for each row. A row of a binary COPY differs only in `kind`."""
    width = len(columns).to_bytes(2)
    if isinstance(batch, list):
        encoders = [c.encoder.binary if f else c.encoder.text for c, f in zip(columns, formats, strict=True)]
        rows = ((None if v is None else encode(v) for encode, v in zip(encoders, row, strict=True)) for row in batch)
        return b"".join(messages.message(kind, width + _fields(row)) for row in rows)
    parts, lengths = [], []
    for values, each_column, is_binary in zip(batch.columns, columns, formats, strict=True):
        encoded = each_column.encoder.encode(values, is_binary)
        parts += [_length_words(encoded, each_column.type.size if is_binary else -1), encoded]
        lengths.append(pc.coalesce(sizes(encoded), constant(0, _INT32)))
    total = reduce(pc.add_checked, lengths, constant(6 + 4 * len(columns), _INT32))
    return content(concatenate(kind, big_endian(total), width, *parts, nulls="replace"))


def _length_words(values: pa.Array, fixed_size: int) -> pa.Array | bytes:
    if fixed_size > 0 and not values.null_count:
        return fixed_size.to_bytes(4)
    return big_endian(pc.coalesce(sizes(values), constant(-1, _INT32)))


def _fields(values: Iterable[bytes | None]) -> bytes:
    return b"".join([NULL if value is None else len(value).to_bytes(4) + value for value in values])


def _encoder(duckdb_type: DuckDBPyType, zone: str) -> Encoder:
    kind = types.counterpart(duckdb_type)
    if kind.element and (element := types.element_of(duckdb_type)):
        return Array(numbers.Oid(4) if element.id == "uinteger" else _encoder(element, zone), kind.element.oid)
    if kind is types.NUMERIC:
        return numbers.Numeric(duckdb_type, types.details(duckdb_type)["scale"] if duckdb_type.id == "decimal" else 0)
    if kind in (types.TIMESTAMP, types.TIMESTAMPTZ):
        encoder = temporal.Timestamp() if kind is types.TIMESTAMP else temporal.TimestampTz(zone)
        encoder.has_python_form &= "_" not in duckdb_type.id
        return encoder
    if kind is types.VARBIT:
        return Bits(duckdb_type)
    return _PLAIN.get(kind) or (Text() if duckdb_type.id in ("varchar", "enum", "null") else Rendered(duckdb_type))
