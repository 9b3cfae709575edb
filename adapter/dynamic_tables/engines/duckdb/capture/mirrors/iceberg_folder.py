"""Finds the current version of an Iceberg table in its folder, where no catalog says which it is."""

from __future__ import annotations

import re
from collections import Counter

from pyarrow.fs import FileInfo, FileSelector, FileSystem
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.table import StaticTable, Table

from dynamic_tables.engines.duckdb.capture.mirrors.version import Unreadable

_METADATA_FILE = re.compile(r"v?(\d+).*\.metadata\.json")
_USE_CATALOG = "Only its catalog knows which is current, so use a location like catalog://name/namespace.table."


def current_table(location: str, options: dict[str, str]) -> Table:
    """The highest-numbered metadata file, unless the folder shows that it may not be the current one."""
    file_system, folder = _resolved(PyArrowFileIO(options), f"{location}/metadata")
    files = [
        file for file in file_system.get_file_info(FileSelector(folder)) if _METADATA_FILE.fullmatch(file.base_name)
    ]
    if not files:
        raise FileNotFoundError("it holds no metadata file")

    def load(file: FileInfo) -> Table:
        return StaticTable.from_metadata(f"{location}/metadata/{file.base_name}", options)

    highest, counts = max(files, key=_number), Counter(map(_number, files))
    if counts[_number(highest)] > 1:
        raise Unreadable(f"two of its metadata files have the number {_number(highest)}. {_USE_CATALOG}")
    table = load(highest)
    history = {highest.base_name, *(entry.metadata_file.rpartition("/")[2] for entry in table.metadata.metadata_log)}
    # Each commit takes the next number, so another history ends where a number has more files than the next.
    ends = [file for file in files if counts[_number(file)] > counts[_number(file) + 1]]
    for file in [*ends, max(files, key=lambda file: file.mtime_ns or 0)]:
        if file.base_name not in history and load(file).metadata.last_updated_ms > table.metadata.last_updated_ms:
            raise Unreadable(
                f"its metadata file {file.base_name} is newer than {highest.base_name}, "
                f"as when a table is made again in its folder or restored. {_USE_CATALOG}"
            )
    return table


def file_info(storage: PyArrowFileIO, location: str) -> FileInfo:
    file_system, path = _resolved(storage, location)
    return file_system.get_file_info(path)


def _resolved(storage: PyArrowFileIO, location: str) -> tuple[FileSystem, str]:
    scheme, host, path = storage.parse_location(location, storage.properties)
    return storage.fs_by_scheme(scheme, host), path


def _number(file: FileInfo) -> int:
    return int(_METADATA_FILE.sub(r"\1", file.base_name))
