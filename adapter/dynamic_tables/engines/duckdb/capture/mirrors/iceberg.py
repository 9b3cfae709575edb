"""Iceberg: a part is a data file together with the delete files that apply to it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from pyarrow.fs import FileSelector
from pyiceberg.catalog import load_catalog
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFileIO, schema_to_pyarrow
from pyiceberg.table import FileScanTask, StaticTable, Table
from pyiceberg.table.snapshots import Operation, ancestors_of

from dynamic_tables.engines.duckdb.capture.mirrors.version import LakeVersion

_IN_CATALOG = re.compile(r"catalog://([^/]+)/(.+)")
_METADATA_FILE = re.compile(r"v?(\d+).*\.metadata\.json")


class Version(LakeVersion):
    def __init__(self, table: Table, snapshot_id: int | None) -> None:
        self._table, self._snapshot_id = table, snapshot_id
        self.id = f"{snapshot_id} of {table.metadata.table_uuid}"

    @classmethod
    def latest(cls, location: str, options: dict[str, str]) -> Version:
        if named := _IN_CATALOG.fullmatch(location):
            with load_catalog(named[1], **options) as catalog:
                table = catalog.load_table(named[2])
        else:
            table = StaticTable.from_metadata(_metadata_file(location.rstrip("/"), options), options)
        return cls(table, table.metadata.current_snapshot_id)

    def earlier(self, version_id: str) -> Version:
        return Version(self._table, int(version_id.split()[0]))

    def schema_id(self) -> str:
        return self._table.schema().model_dump_json()

    def parts(self) -> dict[str, Any]:
        return _by_key(self._table.scan(snapshot_id=self._snapshot_id).plan_files())

    def appended_since(self, version_id: str) -> dict[str, Any] | None:
        for snapshot in ancestors_of(self._table.current_snapshot(), self._table.metadata):
            if not snapshot.summary or snapshot.summary.operation != Operation.APPEND:
                break
            if version_id == f"{snapshot.parent_snapshot_id} of {self._table.metadata.table_uuid}":
                scan = self._table.incremental_append_scan(from_snapshot_id_exclusive=snapshot.parent_snapshot_id)
                return _by_key(scan.plan_files()) if snapshot.parent_snapshot_id else None
        return None

    def read(self, parts: list[Any]) -> pa.RecordBatchReader:
        table = self._table
        schema = schema_to_pyarrow(table.schema())
        batches = ArrowScan(table.metadata, table.io, table.schema(), AlwaysTrue()).to_record_batches(parts)
        return pa.RecordBatchReader.from_batches(schema, (batch.cast(schema) for batch in batches))


def _by_key(tasks: Iterable[FileScanTask]) -> dict[str, Any]:
    return {" ".join([t.file.file_path, *sorted(file.file_path for file in t.delete_files)]): t for t in tasks}


def _metadata_file(location: str, options: dict[str, str]) -> str:
    """Without a catalog, the current version is the metadata file with the highest number."""
    if location.endswith(".metadata.json"):
        return location
    storage = PyArrowFileIO(options)
    scheme, host, folder = storage.parse_location(f"{location}/metadata", options)
    files = storage.fs_by_scheme(scheme, host).get_file_info(FileSelector(folder))
    numbered = sorted((int(m[1]), m[0]) for file in files if (m := _METADATA_FILE.fullmatch(file.base_name)))
    if not numbered:
        raise FileNotFoundError("it holds no metadata file")
    if len(numbered) > 1 and numbered[-1][0] == numbered[-2][0]:
        raise ValueError(
            f"two metadata files have the number {numbered[-1][0]}, and only its catalog knows which was committed; "
            "use a location like catalog://name/namespace.table"
        )
    return f"{location}/metadata/{numbered[-1][1]}"
