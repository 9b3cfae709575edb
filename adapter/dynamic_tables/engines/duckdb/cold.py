"""cold_after: old partitions live in Parquet files, and the model's name is a view of both tiers.

A move writes new files, and then, in the round's transaction, deletes the rows and lists the files in the view.
A file that the view does not list is never read, so a crash at any point loses and doubles nothing.
"""

from __future__ import annotations

import os
import re
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dynamic_tables.catalog.progress import ColdFile
from dynamic_tables.catalog.records import Record
from dynamic_tables.config import column_named
from dynamic_tables.engines.duckdb.annotations import keeping_comments
from dynamic_tables.engines.duckdb.hashing import row_hash
from dynamic_tables.engines.duckdb.inspector import HOT_PREFIX
from dynamic_tables.engines.partitions import is_older
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.errors import ConfigError, DynamicTableError
from dynamic_tables.names import TableName, digest, literal, quote
from dynamic_tables.plan.types import decimal_digits
from dynamic_tables.syntax.expressions import Literal, listed

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

_MOST_FILES_A_MONTH = 32
_SAFE_IN_PARQUET = re.compile(
    r"(BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE|VARCHAR|BLOB|UUID"
    r"|DATE|TIME|TIMESTAMP( WITH TIME ZONE)?)(\[\])*"
)


def hot_name(record: Record) -> TableName:
    return TableName(record.name.database, INTERNAL_SCHEMA, HOT_PREFIX + record.id)


class ColdTier:
    def __init__(self, session: DuckDBSession, record: Record) -> None:
        self._session, self._record = session, record
        self._storage = record.progress.storage
        self._hot = hot_name(record).sql

    @property
    def exists(self) -> bool:
        return self._storage.cold_files is not None

    @property
    def files(self) -> list[ColdFile]:
        return self._storage.cold_files or []

    def forget_files(self) -> None:
        """After the hot table was filled with every row."""
        if self.exists:
            self._sweep_after_commit()
        self._storage.cold_location = self._storage.wanted_cold_location
        self._list([])

    def remove(self) -> None:
        """After the rows went elsewhere."""
        self._session.execute(f"DROP TABLE IF EXISTS {self._hot}")
        self._sweep_after_commit()
        self._storage.cold_files = None

    def warm(self, condition: str) -> None:
        """Moves the files that hold matching rows back into the hot table."""
        if self.files:
            rows = f"({self._read(self.files, named=True)}) AS cold"
            paths = {
                path for (path,) in self._session.fetch(f"SELECT DISTINCT _cold_file FROM {rows} WHERE {condition}")
            }
            self._warm([file for file in self.files if file.path in paths])

    def cool(self) -> None:
        """Moves the partitions that are old enough into files, one for each month."""
        session, config = self._session, self._record.definition.config
        assert config.partition_by and config.cold_after
        types = dict(self._record.progress.columns)
        name = column_named("partition_by", config.partition_by, types)
        is_old = is_older(session, config, Literal(quote(name)), types[name], config.cold_after)
        month = f"left(regexp_replace(CAST({quote(name)} AS VARCHAR), '[^0-9]', '', 'g'), 6)"
        months = session.fetch(
            f"SELECT {month}, CAST(min({quote(name)}) AS VARCHAR) FROM {self._hot} WHERE {is_old} GROUP BY 1"
        )
        written = []
        for label, first in months:
            earlier = [file for file in self.files if file.month == label]
            is_crowded = len(earlier) >= _MOST_FILES_A_MONTH
            self._warm(earlier if is_crowded else [])
            from_first = "" if is_crowded else f" AND {quote(name)} >= CAST({literal(first)} AS {types[name]})"
            written.append(self._move(f"{is_old} AND {month} = {literal(label)}{from_first}", label, name))
        if written:
            self._list([*self.files, *written])
        self._sweep_after_commit()

    def _move(self, condition: str, month: str, key: str) -> ColdFile:
        session, columns = self._session, self._record.progress.columns
        directory = self._directory()
        file = ColdFile(str(directory / f"{month}_{uuid.uuid4().hex}.parquet"), month, 0)
        # Parquet would round a HUGEINT or an INTERVAL, so such types are stored as text.
        items = (f"{quote(n) if _is_safe(t) else f'CAST({quote(n)} AS VARCHAR)'} AS {quote(n)}" for n, t in columns)
        rows = f"{self._hot} AS hot WHERE {condition}"
        try:
            directory.mkdir(parents=True, exist_ok=True)
            query = f"SELECT {listed(items)} FROM {rows} ORDER BY hot.{quote(key)}"
            session.execute(f"COPY ({query}) TO {literal(file.path)} (FORMAT parquet, COMPRESSION zstd)")
            _sync(file.path, directory)
        except OSError as error:
            raise ConfigError(f"cold_location {directory} cannot be written ({error.strerror}). Correct it.") from None
        checksum = f"SELECT sum({row_hash((quote(name), type_) for name, type_ in columns)}) FROM"
        if session.fetch(f"{checksum} {rows}") != session.fetch(f"{checksum} ({self._read([file])})"):
            raise DynamicTableError("its rows do not survive a trip through Parquet unchanged. Remove cold_after.")
        return replace(file, rows=session.execute(f"DELETE FROM {rows}"))

    def _warm(self, files: list[ColdFile]) -> None:
        if files:
            self._session.execute(f"INSERT INTO {self._hot} {self._read(files)}")
            self._list([file for file in self.files if file not in files])

    def _read(self, files: list[ColdFile], named: bool = False) -> str:
        items = [f"CAST({quote(name)} AS {type_}) AS {quote(name)}" for name, type_ in self._record.progress.columns]
        paths = listed(literal(re.sub(r"[*?\[]", r"[\g<0>]", file.path)) for file in files)
        options = "hive_partitioning = false" + ", filename = '_cold_file'" * named
        return f"SELECT {listed(items + ['_cold_file'] * named)} FROM read_parquet([{paths}], {options})"

    def _list(self, files: list[ColdFile]) -> None:
        self._storage.cold_files = files
        cold = f" UNION ALL {self._read(files)}" if files else ""
        hot = f"{INTERNAL_SCHEMA}.{quote(hot_name(self._record).name)}"
        with keeping_comments(self._session, self._record.name):
            self._session.execute(f"CREATE OR REPLACE VIEW {self._record.name.sql} AS SELECT * FROM {hot}{cold}")
        self._session.inspector.forget()

    def _directory(self) -> Path:
        # A copy of the database gets a directory of its own, and so never deletes the original's files.
        return Path(self._storage.cold_location, f"{self._record.id}_{digest(self._session.path or 'memory')}")

    def _sweep_after_commit(self) -> None:
        directory = self._directory()

        def sweep() -> None:
            listed_paths = {file.path for file in self.files}
            with suppress(OSError):
                for path in directory.glob("*.parquet"):
                    if str(path) not in listed_paths:
                        path.unlink()
                directory.rmdir()

        self._session.after_commit.append(sweep)


def _is_safe(type_: str) -> bool:
    return bool(_SAFE_IN_PARQUET.fullmatch(type_) or decimal_digits(type_))


def _sync(*paths: str | Path) -> None:
    for path in paths if os.name == "posix" else ():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
