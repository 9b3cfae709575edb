"""COPY TO STDOUT."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dynamic_tables.names import quoted_list
from dynamic_tables.server import messages
from dynamic_tables.server.copy.request import BINARY_SIGNATURE, Options, Request, chosen, table_columns
from dynamic_tables.server.errors import unsupported
from dynamic_tables.server.session import Session
from dynamic_tables.server.statement import parse_one
from dynamic_tables.server.values.columns import Batch, Column, data_rows
from dynamic_tables.server.values.kernels import BYTES, big_endian, concatenate, constant, content, each, sizes

_ESCAPES = {"\\": "\\\\", "\b": "\\b", "\f": "\\f", "\n": "\\n", "\r": "\\r", "\t": "\\t", "\v": "\\v"}


def dump(session: Session, request: Request, values: Sequence[Any]) -> int:
    names = [] if request.query else [name for name, _ in table_columns(session.backend, request)]
    query = parse_one(request.query or f"SELECT {quoted_list(names)} FROM {request.table}")
    if not (query.is_query or query.has_returning) or not (rows := session.run(query, query.text, values).rows):
        raise unsupported("COPY takes a query, or a write with a RETURNING clause")
    with closing(rows):
        options, columns, send, count = request.options, rows.columns, session.wire.send, 0
        is_binary = options.format == "binary"
        forced = chosen(options.force_quote, [column.name for column in columns])
        send(messages.copy_response(b"H", is_binary, len(columns)))
        if options.header != "false":
            send(_lines([pa.array([column.name], BYTES) for column in columns], options, [False] * len(columns)))
        # Clients expect the signature in one message with the first row.
        header = BINARY_SIGNATURE + bytes(8) if is_binary else b""
        for batch in rows.take():
            session.supervisor.check()
            if is_binary:
                send(_with_prefix(header, data_rows(batch, columns, [True] * len(columns), b"d")))
            else:
                send(_lines(_texts(batch, columns), options, forced))
            session.supervisor.counters.count_rows(len(batch))
            header, count = b"", count + len(batch)
    send(messages.message(b"d", header + b"\xff\xff") * is_binary + messages.COPY_DONE)
    return count


def _with_prefix(prefix: bytes, data: bytes | memoryview) -> bytes | memoryview:
    """Puts it at the start of the first message's body."""
    return b"d" + (int.from_bytes(data[1:5]) + len(prefix)).to_bytes(4) + prefix + data[5:] if prefix else data


def _texts(batch: Batch, columns: Sequence[Column]) -> list[pa.Array]:
    if isinstance(batch, list):
        return [each([row[place] for row in batch], column.encoder.text) for place, column in enumerate(columns)]
    return [
        column.encoder.encode(values, is_binary=False) for column, values in zip(columns, batch.columns, strict=True)
    ]


def _lines(columns: Sequence[pa.Array], options: Options, forced: Sequence[bool]) -> memoryview:
    fields = [
        _quoted(texts, options, is_forced, len(columns) == 1) if options.format == "csv" else _escaped(texts, options)
        for texts, is_forced in zip(columns, forced, strict=True)
    ]
    fields = [pc.coalesce(field, constant(options.null.encode())) for field in fields]
    lines = pc.binary_join_element_wise(*fields, constant(options.delimiter.encode()))
    return content(concatenate(b"d", big_endian(pc.add(sizes(lines), constant(5, pa.int32()))), lines, b"\n"))


def _escaped(texts: pa.Array, options: Options) -> pa.Array:
    escapes = _ESCAPES | {options.delimiter: _ESCAPES.get(options.delimiter, f"\\{options.delimiter}")}
    for character in _present(texts, "".join(escapes)):
        texts = pc.replace_substring(texts, character, escapes[character])
    return texts


def _quoted(texts: pa.Array, options: Options, is_forced: bool, is_only_column: bool) -> pa.Array:
    needs_quotes = pc.equal(texts, constant(options.null.encode()))
    for character in _present(texts, f"{options.delimiter}{options.quote}\r\n"):
        needs_quotes = pc.or_(needs_quotes, pc.match_substring(texts, character))
    if is_only_column:
        needs_quotes = pc.or_(needs_quotes, pc.equal(texts, constant(b"\\.")))
    if not (is_forced or needs_quotes.true_count):
        return texts
    escaped = texts
    for character in dict.fromkeys(options.escape + options.quote):
        escaped = pc.replace_substring(escaped, character, options.escape + character)
    quoted = concatenate(options.quote.encode(), escaped, options.quote.encode())
    return quoted if is_forced else pc.if_else(needs_quotes, quoted, texts)


def _present(texts: pa.Array, characters: str) -> list[str]:
    """A search through all the bytes at once is far quicker than a kernel's through each value."""
    data = bytes(content(texts))
    return [character for character in characters if character.encode() in data]
