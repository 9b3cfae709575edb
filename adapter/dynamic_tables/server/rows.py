"""A result, which is handed out a few rows at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
from duckdb.sqltypes import VARCHAR

from dynamic_tables.server.errors import SqlError, translate
from dynamic_tables.server.spool import Quota, Spool
from dynamic_tables.server.values.columns import Batch, Column, column

_BATCH_BYTES, _BATCH_ROWS = 4 << 20, 32_768


class Rows:
    """It streams from its source until it is detached, and from a spool after that."""

    def __init__(
        self, columns: Sequence[Column], batches: Iterable[Batch], release: Callable[[], object] = lambda: None
    ) -> None:
        self.columns = columns
        self.spool: Spool | None = None
        self.position = 0
        """Of the next row in the spool."""
        self._source: Iterator[Batch] | None = iter(batches)
        self._release = release
        self._rest: Batch = []
        self._failure: SqlError | None = None

    def take(self, limit: int | None = None) -> Iterator[Batch]:
        while limit != 0 and (batch := self._available()):
            count = min(len(batch), limit or len(batch))
            if not isinstance(batch, list) and (size := batch.nbytes) > _BATCH_BYTES:
                count = min(count, max(1, len(batch) * _BATCH_BYTES // size))
            if self.spool is None:
                self._rest = batch[count:]
            else:
                self.position += count
            limit = limit and limit - count
            yield batch[:count]

    def detach(self, quota: Quota) -> None:
        """Reads the source to its end, which frees the cursor for another statement."""
        if self._source is None or self.spool is not None:
            return
        spool = Spool(quota)
        try:
            for batch in self.take():
                spool.append(batch)
        except Exception as error:
            spool.close()
            self._fail(error)
            raise
        self.spool = spool

    def close(self) -> None:
        self._end_source()
        self._rest = []
        if self.spool is not None:
            self.spool.close()

    def _available(self) -> Batch:
        if self._failure:
            raise self._failure
        if self.spool is not None:
            return self.spool.read(self.position) if self.position < len(self.spool) else []
        while not len(self._rest) and self._source:
            try:
                self._rest = next(self._source)
            except StopIteration:
                self._end_source()
            except Exception as error:
                self._fail(error)
                raise
        return self._rest

    def _fail(self, error: Exception) -> None:
        """A later read must not take the result for complete."""
        self._failure = translate(error)
        self._end_source()

    def _end_source(self) -> None:
        if self._source:
            self._source = None
            self._release()


def joined(batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    """Rows are read a few at a time, since they may be wide. Narrow ones are encoded faster in larger batches."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        waiting.append(batch)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if rows >= _BATCH_ROWS or size >= _BATCH_BYTES:
            yield _as_one(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield _as_one(waiting)


def _as_one(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


class Result(NamedTuple):
    tag: Callable[[int], str]
    """Takes the number of rows that were sent."""
    rows: Rows | None = None
    formats: tuple[bool, ...] = ()
    """For a simple query, which cannot ask for any."""


def done(tag: str, rows: Rows | None = None) -> Result:
    return Result(lambda _: tag, rows)


def text_columns(*names: str) -> list[Column]:
    return [column(name, VARCHAR, "UTC") for name in names]
