"""Paimon: a part is a data file, or in a primary-key table the files that must be merged with each other."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pypaimon.table.file_store_table import FileStoreTable

from dynamic_tables.engines.duckdb.capture.mirrors.version import LakeVersion


class Version(LakeVersion):
    def __init__(self, table: FileStoreTable, snapshot: Any) -> None:
        self._table, self._snapshot = table, snapshot
        self.id = f"{snapshot.id} of {snapshot.base_manifest_list}" if snapshot else "empty"

    @classmethod
    def latest(cls, location: str, options: dict[str, str]) -> Version:
        table = FileStoreTable.from_path(location.rstrip("/"), options)
        return cls(table, table.snapshot_manager().get_latest_snapshot())

    def earlier(self, version_id: str) -> Version:
        return Version(self._table, self._table.snapshot_manager().get_snapshot_by_id(int(version_id.split()[0])))

    def schema_id(self) -> str:
        return repr([field.to_dict() for field in self._table.fields])

    def parts(self) -> dict[str, Any]:
        if not self._snapshot:
            return {}
        pinned = self._table.copy({"scan.snapshot-id": str(self._snapshot.id)})
        splits = pinned.new_read_builder().new_scan().plan().splits()
        return {_key(part): part for split in splits for part in self._smallest_parts(split)}

    def read(self, parts: list[Any]) -> pa.RecordBatchReader:
        reader = self._table.new_read_builder().new_read().to_arrow_batch_reader(parts)
        return pa.RecordBatchReader.from_batches(reader.schema, iter(reader))

    def _smallest_parts(self, split: Any) -> Iterator[Any]:
        if not split.raw_convertible or self._table.options.data_evolution_enabled():
            yield split
            return
        for file in split.files:
            yield split.filter_file(lambda other, file=file: other is file)


def _key(split: Any) -> str:
    deletions = [repr(vars(file)) for file in split.data_deletion_files or () if file]
    return " ".join([*sorted(split.file_paths), *deletions])
