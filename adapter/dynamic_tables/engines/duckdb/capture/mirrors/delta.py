"""Delta Lake: a part is a data file. The change data feed need not be on."""

from __future__ import annotations

from functools import cached_property
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
from deltalake import DeltaTable
from deltalake.fs import DeltaStorageHandler
from pyarrow.fs import FileSystem, LocalFileSystem, PyFileSystem, SubTreeFileSystem

from dynamic_tables.engines.duckdb.capture.mirrors.version import LakeVersion

_HARMLESS_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType", "deletionVectors"}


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
        if not self._files_give_rows:
            return {self.id: None}
        actions = pa.table(self._table.get_add_actions())
        wanted = [name for name in ("path", "size_bytes", "partition") if name in actions.schema.names]
        return {action["path"]: action for action in actions.select(wanted).to_pylist()}

    def read(self, parts: list[Any]) -> pa.RecordBatchReader:
        if not self._files_give_rows:
            return pa.RecordBatchReader.from_stream(self._table.scan())
        schema = pa.schema(self._table.schema().to_arrow())
        sizes = {unquote(action["path"]): action["size_bytes"] for action in parts}
        partitions = [_partition(action.get("partition") or {}, schema) for action in parts]
        files = ds.FileSystemDataset.from_paths(
            list(sizes), schema, ds.ParquetFileFormat(), self._storage(sizes), partitions
        )
        return files.scanner().to_reader()

    @cached_property
    def _files_give_rows(self) -> bool:
        """Otherwise only the library's own engine can read the table, which is then one part."""
        features = set(self._table.protocol().reader_features or ())
        if features - _HARMLESS_FEATURES:
            return False
        if self._table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            return False
        return "deletionVectors" not in features or not any(b.num_rows for b in self._table.deletion_vectors())

    def _storage(self, sizes: dict[str, int]) -> FileSystem:
        if "://" in self._location:
            return PyFileSystem(DeltaStorageHandler(self._table.table_uri, self._options, sizes))
        return SubTreeFileSystem(self._location, LocalFileSystem())


def _partition(values: dict[str, Any], schema: pa.Schema) -> ds.Expression:
    """The columns that a file does not hold, since they are the same in all its rows."""
    known = ds.scalar(True)
    for name, value in values.items():
        column = ds.field(name)
        known &= column.is_null() if value is None else column == pa.scalar(value, schema.field(name).type)
    return known
