"""What every type's encoder does, and those of the types that need little more."""

from __future__ import annotations

import threading
import uuid
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from duckdb.sqltypes import DuckDBPyType

from dynamic_tables.server.values.kernels import BYTES, constant, each


class Inexact(Exception):
    """DuckDB's Python value may stand for another than the one that is stored."""


class Encoder:
    """`text` and `binary` define the formats, for one value. `texts` and `binaries` give the same for an array."""

    has_python_form = True
    """Whether a small result can do without Arrow, which costs as much again as a point query."""

    def from_python(self, value: Any) -> Any:
        return value

    def from_arrow(self, values: pa.Array) -> pa.Array:
        return values.storage if isinstance(values, pa.ExtensionArray) else values

    def text(self, value: Any) -> bytes:
        return str(value).encode()

    def binary(self, value: Any) -> bytes:
        return self.text(value)

    def texts(self, values: pa.Array) -> pa.Array:
        return each(values.to_pylist(), self.text)

    def binaries(self, values: pa.Array) -> pa.Array:
        return each(values.to_pylist(), self.binary)

    def encode(self, column: pa.Array, is_binary: bool) -> pa.Array:
        if column.null_count == len(column):
            return pa.nulls(len(column), BYTES)
        values = self.from_arrow(column)
        return (self.binaries(values) if is_binary else self.texts(values)).cast(BYTES)


class Text(Encoder):
    def texts(self, values: pa.Array) -> pa.Array:
        return values.dictionary_decode() if isinstance(values, pa.DictionaryArray) else values

    binaries = texts


class Rendered(Text):
    """What PostgreSQL has no type for goes as DuckDB's own text."""

    has_python_form = False

    def __init__(self, duckdb_type: DuckDBPyType) -> None:
        self._type = duckdb_type

    def from_arrow(self, values: pa.Array) -> pa.Array:
        return render(values, self._type)


class Bits(Rendered):
    def binary(self, value: str) -> bytes:
        size = (len(value) + 7) // 8
        return len(value).to_bytes(4) + int(value.ljust(8 * size, "0") or "0", 2).to_bytes(size)

    def binaries(self, values: pa.Array) -> pa.Array:
        return each(values.to_pylist(), self.binary)


class Boolean(Encoder):
    def from_arrow(self, values: pa.Array) -> pa.Array:
        return super().from_arrow(values).cast(pa.bool_())

    def text(self, value: bool) -> bytes:
        return b"t" if value else b"f"

    def binary(self, value: bool) -> bytes:
        return b"\1" if value else b"\0"

    def texts(self, values: pa.Array) -> pa.Array:
        return pc.if_else(values, constant(b"t"), constant(b"f"))

    def binaries(self, values: pa.Array) -> pa.Array:
        return pc.if_else(values, constant(b"\1"), constant(b"\0"))


class Blob(Encoder):
    def text(self, value: bytes) -> bytes:
        return b"\\x" + value.hex().encode()

    def binary(self, value: bytes) -> bytes:
        return value

    def binaries(self, values: pa.Array) -> pa.Array:
        return values


class Uuid(Blob):
    def from_python(self, value: uuid.UUID) -> bytes:
        return value.bytes

    def text(self, value: bytes) -> bytes:
        return str(uuid.UUID(bytes=value)).encode()

    def texts(self, values: pa.Array) -> pa.Array:
        return render(values.view(pa.uuid()), duckdb.sqltypes.UUID)


def render(values: pa.Array, duckdb_type: DuckDBPyType) -> pa.Array:
    """On a database of its own, as the session's cursor is busy with the result."""
    value = duckdb.ColumnExpression("value").cast(duckdb_type)
    with scratch_cursor() as cursor:
        field = pa.field("value", values.type)
        if duckdb_type.id in ("variant", "geometry"):
            # Arrow has these types only in a field's metadata, which an array does not carry.
            field = field.with_metadata(cursor.sql(f"SELECT NULL::{duckdb_type.id}").to_arrow_table().field(0).metadata)
        texts = cursor.from_arrow(pa.table([values], schema=pa.schema([field]))).select(
            value.cast(duckdb.sqltypes.VARCHAR)
        )
        return texts.to_arrow_table().column(0).combine_chunks()


_scratch_lock = threading.Lock()


def scratch_cursor() -> duckdb.DuckDBPyConnection:
    """On an empty database with default settings, which reaches no file."""
    with _scratch_lock:
        return _scratch_database().cursor()


@cache
def _scratch_database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "enable_external_access": False, "arrow_large_buffer_size": True})
