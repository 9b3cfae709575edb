"""Delta Lake: a part is a data file. The change data feed need not be on."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaProtocolError
from pyarrow.dataset import FileSystemDataset
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

from dynamic_tables.capture.lake.version import LakeVersion


class Version(LakeVersion):
    def __init__(self, location: str, options: dict[str, str], number: int | None = None) -> None:
        self._location, self._options = location, options
        self._table = DeltaTable(location, number, options)
        self.id = f"{self._table.version()} of {self._table.metadata().id}"

    @classmethod
    def latest(cls, location: str, options: dict[str, str]) -> Version:
        return cls(location, options)

    def earlier(self, version_id: str) -> Version:
        return Version(self._location, self._options, int(version_id.split()[0]))

    def schema_id(self) -> str:
        return self._table.schema().to_json()

    def parts(self) -> dict[str, Any]:
        return {file.path: file for file in self._dataset.get_fragments()} if self._dataset else {self.id: None}

    def read(self, parts: list[Any]) -> pa.RecordBatchReader:
        if not (whole := self._dataset):
            return pa.RecordBatchReader.from_stream(self._table.scan())
        return FileSystemDataset(parts, whole.schema, whole.format, whole.filesystem).scanner().to_reader()

    @cached_property
    def _dataset(self) -> FileSystemDataset | None:
        """None if a file alone does not give its rows, as with deletion vectors. The table is then one part."""
        # The library's own file system goes through Python for every read.
        local = None if "://" in self._location else SubTreeFileSystem(self._location, LocalFileSystem())
        try:
            return self._table.to_pyarrow_dataset(filesystem=local)
        except DeltaProtocolError:
            return None
