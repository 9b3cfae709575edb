"""Delta Lake: a part is a data file. The change data feed need not be on.

deltalake's scan reads only whole tables. Single files are read by pyarrow, where that gives the same rows.
"""

from __future__ import annotations

import re
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError
from deltalake.fs import DeltaStorageHandler
from pyarrow.fs import FileSystem, LocalFileSystem, PyFileSystem, SubTreeFileSystem

from dynamic_tables.engines.duckdb.capture.mirrors.version import LakeVersion, Unreadable
from dynamic_tables.names import digest, fold

_HARMLESS_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType", "deletionVectors"}
_REFUSED_FEATURES = re.compile(r"unsupported table features required: \[(.*?)\]", re.I)
_ABSOLUTE_PATH = re.compile(r"/|\w+:/")
# Spark writes timestamps as INT96. In nanoseconds, those after the year 2262 would overflow.
_PARQUET = ds.ParquetFileFormat(read_options={"coerce_int96_timestamp_unit": "us"})


class _Commit(NamedTuple):
    written_at: int
    digest: str


class Version(LakeVersion):
    def __init__(self, location: str, options: dict[str, str], number: int | None = None) -> None:
        self._location, self._options = location, options
        self._table = DeltaTable(location, number, options)
        self._commit = self._commit_of(self._table.version())
        self.id = self._id_of(self._table.version(), self._commit)

    @classmethod
    def latest(cls, location: str, options: dict[str, str]) -> Version:
        return cls(location, options)

    def earlier(self, version_id: str) -> Version:
        return Version(self._location, self._options, int(version_id.split()[0]))

    def shares_keys_with(self, version_id: str) -> bool:
        """Only if that version is still in the log. A backup, once restored, gives its numbers to other commits."""
        number = version_id.split()[0]
        commit = self._commit_of(int(number)) if number.isdigit() else None
        return commit is not None and version_id == self._id_of(int(number), commit)

    def schema_id(self) -> str:
        return self._table.schema().to_json()

    def parts(self) -> dict[str, Any]:
        if not self._files_give_rows:
            return {self.id: None}
        actions = pa.table(self._table.get_add_actions())
        wanted = [
            name for name in ("path", "size_bytes", "modification_time", "partition") if name in actions.schema.names
        ]
        return {_key(action): action for action in actions.select(wanted).to_pylist()}

    def is_overwritten(self, parts: list[Any]) -> bool:
        files = self._storage().get_file_info([unquote(action["path"]) for action in parts])
        return any(
            not self._commit or file.mtime_ns > self._commit.written_at or file.size != action["size_bytes"]
            for file, action in zip(files, parts, strict=True)
        )

    def read(self, parts: list[Any]) -> pa.RecordBatchReader:
        if not self._files_give_rows or any(_ABSOLUTE_PATH.match(action["path"]) for action in parts):
            raise Unreadable
        schema = pa.schema(self._table.schema().to_arrow())
        sizes = {unquote(action["path"]): action["size_bytes"] for action in parts}
        partitions = [_partition(action.get("partition") or {}, schema) for action in parts]
        files = ds.FileSystemDataset.from_paths(list(sizes), schema, _PARQUET, self._storage(sizes), partitions)
        partition_columns = self._table.metadata().partition_columns
        if not all(_fits(file.physical_schema, schema, partition_columns) for file in files.get_fragments()):
            raise Unreadable
        return files.scanner().to_reader()

    def read_all(self) -> pa.RecordBatchReader:
        try:
            return pa.RecordBatchReader.from_stream(self._table.scan())
        except DeltaError as error:
            if refused := _REFUSED_FEATURES.search(str(error)):
                raise Unreadable(
                    f"deltalake does not support its feature {refused[1]}. "
                    "Drop the feature from the table, or use a copy of the table that lacks it."
                ) from None
            raise

    @cached_property
    def _files_give_rows(self) -> bool:
        """Otherwise only the library's own engine can read the table, which is then one part."""
        features = set(self._table.protocol().reader_features or ())
        if features - _HARMLESS_FEATURES:
            return False
        if self._table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            return False
        return "deletionVectors" not in features or not any(b.num_rows for b in self._table.deletion_vectors())

    def _id_of(self, number: int, commit: _Commit | None) -> str:
        return f"{number} of {self._table.metadata().id} {commit and tuple(commit)}"

    def _commit_of(self, number: int) -> _Commit | None:
        """None once its file has been cleaned out of the log."""
        path = f"_delta_log/{number:020}.json"
        file = self._storage().get_file_info(path)
        if not file.is_file:
            return None
        with self._storage({path: file.size}).open_input_file(path) as content:
            return _Commit(file.mtime_ns, digest(content.read().decode()))

    def _storage(self, sizes: dict[str, int] | None = None) -> FileSystem:
        if "://" in self._location:
            return PyFileSystem(DeltaStorageHandler(self._table.table_uri, self._options, sizes))
        return SubTreeFileSystem(self._location, LocalFileSystem())


def _key(action: dict[str, Any]) -> str:
    return f"{action['path']} {action['size_bytes']} {action['modification_time']}"


def _partition(values: dict[str, Any], schema: pa.Schema) -> ds.Expression:
    """The columns that a file does not hold, since they are the same in all its rows."""
    known = ds.scalar(True)
    for name, value in values.items():
        column = ds.field(name)
        if value is None and schema.field(name).type in (pa.string(), pa.large_string(), pa.string_view()):
            raise Unreadable  # The list of files gives an empty text as NULL, where deltalake's scan does not.
        known &= column.is_null() if value is None else column == pa.scalar(value, schema.field(name).type)
    return known


def _fits(file: pa.Schema, table: pa.Schema, partition_columns: list[str]) -> bool:
    """Whether a file's columns need no conversion, in which pyarrow and deltalake might differ."""
    fields = {fold(field.name): field for field in table}
    pairs = [(field, fields[fold(field.name)]) for field in file if fold(field.name) in fields]
    required = {field.name for field in table if not field.nullable} - set(partition_columns)
    return required <= set(file.names) and all(
        stored.name == wanted.name and stored.name not in partition_columns and _layout(stored) == _layout(wanted)
        for stored, wanted in pairs
    )


def _layout(field: pa.Field) -> object:
    """Its type, without what only says how Arrow holds the values."""
    type_ = field.type
    if pa.types.is_struct(type_):
        return [(child.name, _layout(child)) for child in type_]
    if pa.types.is_map(type_):
        return {"key": _layout(type_.key_field), "value": _layout(type_.item_field)}
    if pa.types.is_list(type_) or pa.types.is_large_list(type_):
        return {"element": _layout(type_.value_field)}
    if pa.types.is_timestamp(type_):
        return f"timestamp[{type_.unit}]"
    return str(type_).removeprefix("large_").removesuffix("_view")
