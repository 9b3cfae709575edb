"""Which files decide how DuckDB reads a glob.

Names, types and dialect come from the first few files, and Hive types from the folders. So a reader that is given
those along with some others reads the others exactly as it would within the whole glob.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import duckdb

from dynamic_tables.engines.duckdb.capture.files.listing import File
from dynamic_tables.engines.duckdb.capture.files.reader import FileReader, path_list
from dynamic_tables.engines.session import Session
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

# For each format: the option that says how many files are sampled, and its default.
_SAMPLED = {"parquet": ("", 1), "csv": ("files_to_sniff", 10), "json": ("maximum_sample_files", 32)}
_SURELY_HAS_ROWS = 1024


@dataclass(frozen=True)
class Sample:
    sniffed: list[File]
    """Their contents decide the columns."""
    partitions: list[File]
    """One file of each Hive folder."""
    dialect: list[File]
    """Their contents can change the values in other files, even if the columns stay the same."""
    is_union: bool = False
    """The columns are the union of each file's own, so any files that give the same union can stand in for all."""


def sample_of(session: Session, reader: FileReader, files: list[File]) -> Sample:
    option, default = _SAMPLED[reader.format]
    by_name, count = _option_values(session, reader, {"union_by_name": False, option: default})
    sniffed = files if by_name or int(count) < 1 else files[: int(count)]
    partitions = {file.path.rpartition("/")[0] if "=" in file.path else "": file for file in reversed(files)}
    dialect = []
    if reader.format == "csv" and not by_name:
        first_with_rows = next((n for n, file in enumerate(sniffed) if file.size > _SURELY_HAS_ROWS), len(sniffed))
        dialect = sniffed[: first_with_rows + 1]
    return Sample(sniffed, list(partitions.values()), dialect, is_union=by_name and reader.format != "json")


def have_columns(session: DuckDBSession, reader: FileReader, files: list[File], columns: list[Any]) -> bool:
    # On a cursor of its own, where a failure does not end the round.
    with session.connection.cursor() as cursor, suppress(duckdb.Error):
        found = cursor.execute(f"DESCRIBE FROM {reader.call(path_list([file.path for file in files]))}").fetchall()
        return [row[:2] for row in found] == [tuple(column) for column in columns]
    return False


def _option_values(session: Session, reader: FileReader, defaults: dict[str, Any]) -> list[Any]:
    given = [name for name in defaults if name in reader.options]
    values = session.fetch(f"SELECT {listed(reader.options[name] for name in given)}")[0] if given else ()
    return list((defaults | dict(zip(given, values, strict=True))).values())
