"""Iceberg: a part is a data file together with the delete files that apply to it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from pyiceberg.catalog import load_catalog
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFileIO, schema_to_pyarrow
from pyiceberg.manifest import DataFileContent, ManifestEntry, ManifestFile
from pyiceberg.table import FileScanTask, ManifestGroupPlanner, StaticTable, Table
from pyiceberg.table.snapshots import Operation, ancestors_of

from dynamic_tables.engines.duckdb.capture.mirrors.iceberg_folder import current_table, file_info
from dynamic_tables.engines.duckdb.capture.mirrors.version import LakeVersion, Unreadable

_IN_CATALOG = re.compile(r"catalog://([^/]+)/(.+)")


class Version(LakeVersion):
    def __init__(self, table: Table, snapshot_id: int | None) -> None:
        self._table = table
        self._snapshot = None if snapshot_id is None else table.snapshot_by_id(snapshot_id)
        self.id = self._id_of(self._snapshot.snapshot_id if self._snapshot else None)

    @classmethod
    def latest(cls, location: str, options: dict[str, str]) -> Version:
        if named := _IN_CATALOG.fullmatch(location):
            with load_catalog(named[1], **options) as catalog:
                table = catalog.load_table(named[2])
        elif location.endswith(".metadata.json"):
            table = StaticTable.from_metadata(location, options)
        else:
            table = current_table(location.rstrip("/"), options)
        return cls(table, table.metadata.current_snapshot_id)

    def earlier(self, version_id: str) -> Version:
        return Version(self._table, int(version_id.split()[0]))

    def schema_id(self) -> str:
        return self._table.schema().model_dump_json()

    def parts(self) -> dict[str, Any]:
        return self._planned(self._manifests())

    def appended_since(self, version_id: str) -> dict[str, Any] | None:
        appends = set()
        for snapshot in ancestors_of(self._snapshot, self._table.metadata):
            if not snapshot.summary or snapshot.summary.operation != Operation.APPEND:
                break
            appends.add(snapshot.snapshot_id)
            if version_id == self._id_of(snapshot.parent_snapshot_id):
                return self._planned([each for each in self._manifests() if each.added_snapshot_id in appends], appends)
        return None

    def is_overwritten(self, parts: list[Any]) -> bool:
        assert self._snapshot
        storage = PyArrowFileIO(self._table.io.properties)
        committed_at = file_info(storage, self._snapshot.manifest_list).mtime_ns
        listed = [file for task in parts for file in (task.file, *task.delete_files)]
        found = [(file, file_info(storage, file.file_path)) for file in listed]
        return any(info.mtime_ns > committed_at or info.size != file.file_size_in_bytes for file, info in found)

    def read(self, parts: list[Any]) -> pa.RecordBatchReader:
        table = self._table
        schema = schema_to_pyarrow(table.schema())
        batches = ArrowScan(table.metadata, table.io, table.schema(), AlwaysTrue()).to_record_batches(parts)
        return pa.RecordBatchReader.from_batches(schema, (batch.cast(schema) for batch in batches))

    def _id_of(self, snapshot_id: int | None) -> str:
        return f"{snapshot_id} of {self._table.metadata.table_uuid}"

    def _manifests(self) -> list[ManifestFile]:
        return self._snapshot.manifests(self._table.io) if self._snapshot else []

    def _planned(self, manifests: list[ManifestFile], added_by: set[int] | None = None) -> dict[str, Any]:
        """A file is known by its path and the snapshot that added it, since `add_files` takes any name."""
        names: dict[int, str] = {}

        def is_wanted(entry: ManifestEntry) -> bool:
            if entry.data_file.content == DataFileContent.EQUALITY_DELETES:
                raise Unreadable(
                    "it has equality deletes, which pyiceberg does not support. "
                    "Compact the table, and have its writers use position deletes or copy-on-write."
                )
            names[id(entry.data_file)] = f"{entry.data_file.file_path}@{entry.snapshot_id}"
            return added_by is None or entry.snapshot_id in added_by

        tasks = ManifestGroupPlanner(self._table.metadata, self._table.io).plan_files(manifests, is_wanted)
        return _by_key(tasks, names)


def _by_key(tasks: Iterable[FileScanTask], names: dict[int, str]) -> dict[str, Any]:
    """A file that was added twice gives its rows twice."""
    parts, copies = {}, Counter[str]()
    for task in tasks:
        key = " ".join([names[id(task.file)], *sorted(names[id(file)] for file in task.delete_files)])
        copies[key] += 1
        parts[f"{key} {copies[key]}"] = task
    return parts
