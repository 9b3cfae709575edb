"""Rows that must wait, in a temporary file."""

from __future__ import annotations

import tempfile
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.values.columns import Batch

_IN_MEMORY = 1 << 18


@dataclass
class Quota:
    """Bytes, shared by the spools of one session."""

    limit: int
    used: int = 0


class Spool:
    def __init__(self, quota: Quota) -> None:
        self._quota, self._size = quota, 0
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._starts = [0]
        self._places: list[slice | list] = []
        self._last: tuple[int, Batch] = (-1, [])

    def __len__(self) -> int:
        return self._starts[-1]

    def append(self, batch: Batch) -> None:
        # Only a result of a few rows comes as a list.
        self._places.append(batch if isinstance(batch, list) else self._write(batch))
        self._starts.append(len(self) + len(batch))

    def read(self, start: int) -> Batch:
        """From that row to the end of its batch."""
        number = bisect_right(self._starts, start) - 1
        return self._batch(number)[start - self._starts[number] :]

    def batches(self) -> Iterator[Batch]:
        return map(self._batch, range(len(self._places)))

    def close(self) -> None:
        self._file.close()
        self._quota.used -= self._size
        self._size = 0

    def _write(self, batch: pa.RecordBatch) -> slice:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        data, start = sink.getvalue(), self._size
        if self._quota.used + len(data) > self._quota.limit:
            raise SqlError("53400", f"the session's waiting rows are over the limit of {self._quota.limit:,} bytes")
        self._file.seek(start)
        self._file.write(data)
        self._size += len(data)
        self._quota.used += len(data)
        return slice(start, self._size)

    def _batch(self, number: int) -> Batch:
        place = self._places[number]
        if isinstance(place, list):
            return place
        if self._last[0] != number:
            self._file.seek(place.start)
            self._last = number, pa.ipc.open_stream(self._file.read(place.stop - place.start)).read_next_batch()
        return self._last[1]
