"""COPY FROM STDIN. The rows are spooled, and then inserted by one statement, so DuckDB never waits for the client."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from duckdb.sqltypes import DuckDBPyType

from dynamic_tables.names import quote, quoted_list
from dynamic_tables.server import messages
from dynamic_tables.server.copy.records import splitter
from dynamic_tables.server.copy.request import Request, table_columns
from dynamic_tables.server.errors import Fatal, SqlError
from dynamic_tables.server.parameters import depth
from dynamic_tables.server.rows import Result
from dynamic_tables.server.session import Session
from dynamic_tables.server.spool import Spool
from dynamic_tables.server.statement import statement_of
from dynamic_tables.server.values import decode, types
from dynamic_tables.server.values.decode import Value
from dynamic_tables.server.values.kernels import BYTES, STRING, each, patch

_CHUNK_BYTES = 1 << 20
_COPY = statement_of("COPY")
"""What the INSERT counts as, for its command tag."""
_VIEW = "_dynamic_tables_copy"


def load(session: Session, request: Request) -> Result:
    if session.login.read_only:
        raise SqlError("42501", "permission denied: a read-only user can run only queries")
    if session.transaction.is_read_only:
        raise SqlError("25006", "cannot execute COPY FROM in a read-only transaction")
    columns = table_columns(session.backend, request)
    names, is_binary = [name for name, _ in columns], request.options.format == "binary"
    fields = [_Field(kind, is_binary) for _, kind in columns]
    schema = pa.schema((f"c{place}", field.arrow_type) for place, field in enumerate(fields))
    with closing(Spool(session.quota)) as spool:
        for arrays in _receive(session, request, names):
            spool.append(pa.record_batch(list(map(_Field.decode, fields, arrays)), schema=schema))
        # The INSERT would cast them too, but a WHERE must see the columns as the table has them.
        items = [f"CAST(c{place} AS {kind}) AS {quote(name)}" for place, (name, kind) in enumerate(columns)]
        query = (
            f"FROM (SELECT {', '.join(items)} FROM {_VIEW}) WHERE {request.where}" if request.where else f"FROM {_VIEW}"
        )
        with session.backend.registered(_VIEW, _Scannable(schema, spool)):
            return session.run(_COPY, f"INSERT INTO {request.table} ({quoted_list(names)}) SELECT * {query}")


def _receive(session: Session, request: Request, names: Sequence[str]) -> Iterator[list[pa.Array]]:
    records, longest = splitter(request, names), session.limits.message_bytes
    session.wire.send(messages.copy_response(b"G", request.options.format == "binary", len(names)))
    data, due, is_last = bytearray(), _CHUNK_BYTES, False
    while not is_last:
        kind, body = session.wire.receive(longest)
        session.supervisor.check()
        if kind == b"f":
            raise SqlError("57014", f"COPY from stdin failed: {messages.Body(body).string()}")
        if kind not in b"dcHS":
            raise Fatal("08P01", f"unexpected message type {kind[0]} during COPY from stdin")
        data += body if kind == b"d" else b""
        is_last = kind == b"c"
        if is_last or len(data) >= due:
            columns, rest = records.split(bytes(data), is_last)
            if len(rest) > longest:
                raise SqlError("54000", f"a row of the COPY is over the limit of {longest:,} bytes, or is malformed")
            # A long row is looked at again only when twice as much of it has come.
            data, due = bytearray(rest), _CHUNK_BYTES + 2 * len(rest)
            if columns:
                yield columns


class _Field:
    """Turns one column's fields into what DuckDB casts to the column's type."""

    def __init__(self, duckdb_type: DuckDBPyType, is_binary: bool) -> None:
        self._kind, self._is_binary, self._depth = types.counterpart(duckdb_type), is_binary, 0
        self.arrow_type = BYTES if types.BYTEA in (self._kind, self._kind.element) else STRING
        element = types.element_of(duckdb_type)
        while element:
            self.arrow_type, self._depth = pa.large_list(self.arrow_type), self._depth + 1
            element = types.element_of(element)

    def decode(self, fields: pa.Array) -> pa.Array:
        if self._is_binary and self._kind is not types.TEXT:
            return each(
                fields.to_pylist(), lambda data: self._fit(decode.from_binary(self._kind.oid, data)), self.arrow_type
            )
        try:
            texts = fields.cast(STRING)
        except pa.ArrowInvalid:
            raise UnicodeError from None
        from_text = partial(decode.from_text, self._kind)
        if self.arrow_type != STRING:
            return each(texts.to_pylist(), lambda text: self._fit(from_text(text)), self.arrow_type)
        if different := decode.DIFFERENT.get(self._kind):
            return patch(texts, texts, pc.match_substring_regex(texts, different), from_text)
        return texts

    def _fit(self, value: Value) -> Value:
        """Arrow would take a string for a list of its characters."""
        if depth(value) > self._depth or not _is_nested(value, self._depth):
            raise SqlError("22P02", f"malformed array literal: the column takes arrays like {'{' * self._depth}…")
        return value


def _is_nested(value: Value, levels: int) -> bool:
    if value is None or not levels:
        return True
    return isinstance(value, list) and (levels == 1 or all(_is_nested(item, levels - 1) for item in value))


class _Scannable:
    """Unlike a reader, it gives all its rows each time that DuckDB scans it."""

    def __init__(self, schema: pa.Schema, spool: Spool) -> None:
        self._schema, self._spool = schema, spool

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self._schema, self._spool.batches()).__arrow_c_stream__(
            requested_schema
        )
