"""Splits the data of a COPY FROM into fields, by PostgreSQL's rules. No I/O."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from dynamic_tables.server.copy.request import BINARY_SIGNATURE, Options, Request, chosen
from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.values.kernels import BYTES, patch

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_END_MARKER = re.compile(rb"\\\.\r?\n")
_TEXT_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))", re.DOTALL)
_CONTROLS = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
Row = list[bytes | None]


class Splitter(ABC):
    def __init__(self, options: Options, names: Sequence[str]) -> None:
        self.count = 0
        self._options, self._names = options, names
        self._has_ended = False

    @abstractmethod
    def split(self, data: bytes, is_last: bool) -> tuple[list[pa.Array], bytes]:
        """The columns of the complete records at the start of the data, and the rest."""

    def _add(self, rows: list[Row], row: Row) -> None:
        if len(row) != len(self._names):
            raise self._error(f"a row has {len(row)} fields for {len(self._names)} columns")
        rows.append(row)
        self.count += 1

    def _columns(self, rows: list[Row]) -> list[pa.Array]:
        return [pa.array(column, BYTES) for column in zip(*rows, strict=True)]

    def _error(self, message: str) -> SqlError:
        return SqlError("22P04", message, f"COPY, row {self.count + 1}")


def splitter(request: Request, names: Sequence[str]) -> Splitter:
    options = request.options
    if options.format == "binary":
        return _Binary(options, names)
    return _Csv(options, names) if options.format == "csv" else _Text(options, names)


class _Lines(Splitter):
    """Arrow's reader is fast, and differs from PostgreSQL's on odd data. So it gets only what is seen to be regular."""

    _field: re.Pattern[bytes]
    """Any field, and the delimiter or line break after it."""
    _regular_field: str | None
    _quote: str | bool = False

    def __init__(self, options: Options, names: Sequence[str]) -> None:
        super().__init__(options, names)
        self._delimiter, self._null = _pattern(options.delimiter), options.null.encode()
        self._awaits_header = options.header != "false"

    @abstractmethod
    def _value(self, field: bytes, place: int) -> bytes | None: ...

    def split(self, data: bytes, is_last: bool) -> tuple[list[pa.Array], bytes]:
        if is_last and data and not data.endswith(b"\n"):
            data += b"\n"
        if self._awaits_header and (header := self._record(data, 0)):
            self._awaits_header, data = False, data[header[1] :]
            if self._options.header == "match" and header[0] != [name.encode() for name in self._names]:
                raise self._error("the header line does not match the columns")
        end = self._end_of_records(data)
        if end and (columns := self._split_regular(data[:end])):
            self.count += len(columns[0])
        else:
            columns, end = self._split_exactly(data)
        if is_last and data[end:]:
            raise self._error("a quoted field is not closed, or a carriage return stands alone")
        return columns, data[end:]

    def _end_of_records(self, data: bytes) -> int:
        return data.rfind(b"\n") + 1

    def _split_regular(self, data: bytes) -> list[pa.Array] | None:
        field, options = self._regular_field, self._options
        if not field or self._awaits_header or self._has_ended or data.startswith(_BYTE_ORDER_MARK):
            return None
        record = rf"{field}(?:{self._delimiter}{field})+" if len(self._names) > 1 else field
        is_regular = pc.match_substring_regex(pa.array([data], BYTES), rf"^(?:{record}\r?\n)*$").true_count
        if not is_regular or (len(self._names) == 1 and _END_MARKER.search(data)):
            return None
        names = list(map(str, range(len(self._names))))
        with suppress(pa.ArrowInvalid):
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(
                    delimiter=options.delimiter,
                    quote_char=self._quote,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, BYTES),
                    null_values=[options.null],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            )
            return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        return None

    def _split_exactly(self, data: bytes) -> tuple[list[pa.Array], int]:
        rows: list[Row] = []
        at = 0
        while at < len(data):
            if self._has_ended:
                raise self._error("data follows the end-of-copy marker")
            if marker := _END_MARKER.match(data, at):
                self._has_ended, at = True, marker.end()
            elif record := self._record(data, at):
                self._add(rows, record[0])
                at = record[1]
            else:
                break
        return self._columns(rows), at

    def _record(self, data: bytes, at: int) -> tuple[Row, int] | None:
        row: Row = []
        while field := self._field.match(data, at):
            row.append(self._value(field[1], len(row)))
            at = field.end()
            if field[2].endswith(b"\n"):
                return row, at
        return None


class _Text(_Lines):
    def __init__(self, options: Options, names: Sequence[str]) -> None:
        super().__init__(options, names)
        d = self._delimiter
        self._field = re.compile(rf"((?:[^\\{d}\r\n]++|\\.)*+)({d}|\r?\n)".encode(), re.DOTALL)
        self._regular_field = rf"(?:[^\\{d}\r\n]|\\[^{d}\r\n])*"

    def _value(self, field: bytes, place: int) -> bytes | None:
        return None if field == self._null else _unescape(field)

    def _split_regular(self, data: bytes) -> list[pa.Array] | None:
        columns = super()._split_regular(data)
        if not columns or b"\\" not in data:
            return columns
        return [patch(column, column, pc.match_substring(column, "\\"), _unescape) for column in columns]


class _Csv(_Lines):
    def __init__(self, options: Options, names: Sequence[str]) -> None:
        super().__init__(options, names)
        d, q, e = self._delimiter, _pattern(options.quote), _pattern(options.escape)
        inside = f"(?:[^{q}]++|{q}{q})*+" if q == e else f"(?:[^{q}{e}]++|{e}[{q}{e}]?)*+"
        self._quote = options.quote
        self._quoted, self._escaped = re.compile(f"{q}({inside}){q}".encode()), re.compile(f"{e}([{q}{e}])".encode())
        self._field = re.compile(rf"((?:[^{d}{q}\r\n]++|{q}{inside}{q})*+)({d}|\r?\n)".encode())
        self._force_null, self._force_not_null = (
            {place for place, is_chosen in enumerate(chosen(listed, names)) if is_chosen}
            for listed in (options.force_null, options.force_not_null)
        )
        is_plain = q == e and not self._force_null and not self._force_not_null
        self._regular_field = rf"(?:[^{d}{q}\r\n]*|(?:{q}[^{q}]*{q})+)" if is_plain else None

    def _value(self, field: bytes, place: int) -> bytes | None:
        if field == self._null:
            return field if place in self._force_not_null else None
        value = self._quoted.sub(lambda quoted: self._escaped.sub(rb"\1", quoted[1]), field)
        return None if value == self._null and place in self._force_null else value

    def _end_of_records(self, data: bytes) -> int:
        """A line break after an odd number of quotes is inside a field."""
        quote, end = self._options.quote.encode(), super()._end_of_records(data)
        quotes = data.count(quote, 0, end) if quote in data else 0
        while quotes % 2:
            earlier = data.rfind(b"\n", 0, end - 1) + 1
            quotes, end = quotes - data.count(quote, earlier, end), earlier
        return end


class _Binary(Splitter):
    _has_begun = False

    def split(self, data: bytes, is_last: bool) -> tuple[list[pa.Array], bytes]:
        rows: list[Row] = []
        at = 0 if self._has_begun else self._end_of_header(data)
        while self._has_begun and at < len(data) and (end := self._read_row(data, at, rows)):
            at = end
        if is_last and (data[at:] or not self._has_begun):
            raise self._error("unexpected end of binary COPY data")
        return self._columns(rows), data[at:]

    def _end_of_header(self, data: bytes) -> int:
        if len(data) >= 19 and not data.startswith(BINARY_SIGNATURE + bytes(2)):
            raise self._error("COPY file signature not recognized")
        end = 19 + int.from_bytes(data[15:19])
        self._has_begun = end <= len(data)
        return end if self._has_begun else 0

    def _read_row(self, data: bytes, at: int, rows: list[Row]) -> int | None:
        if self._has_ended:
            raise self._error("data follows the end-of-copy marker")
        width, at = int.from_bytes(data[at : at + 2], signed=True), at + 2
        if at > len(data):
            return None
        if width == -1:
            self._has_ended = True
            return at
        row: Row = []
        for _ in range(width):
            size, at = int.from_bytes(data[at : at + 4], signed=True), at + 4
            if at + max(size, 0) > len(data):
                return None
            if size < -1:
                raise self._error("invalid field size")
            row.append(None if size < 0 else data[at : at + size])
            at += max(size, 0)
        self._add(rows, row)
        return at


def _pattern(character: str) -> str:
    return f"\\x{ord(character):02x}"


def _unescape(field: bytes) -> bytes:
    def unescaped(escape: re.Match[bytes]) -> bytes:
        octal, hexadecimal, other = escape.groups()
        return (
            _CONTROLS.get(other, other) if other else bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) & 255])
        )

    return _TEXT_ESCAPE.sub(unescaped, field)
