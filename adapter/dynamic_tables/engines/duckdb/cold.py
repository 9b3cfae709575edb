"""cold_after: old partitions live in Parquet files, and the model's name is a view of both tiers.

A move writes new files, and then, in the round's transaction, deletes the rows and lists the files in the view.
A file that the view does not list is never read, so a crash at any point loses and doubles nothing.

A file never changes, and no refresh deletes one: a copy of the database, which we cannot know of, may list it.
It is named for its rows, so that writing the same rows again takes no more space.
"""

from __future__ import annotations

import itertools
import logging
import os
import re
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from dynamic_tables.catalog.progress import ColdFile
from dynamic_tables.catalog.records import Record
from dynamic_tables.config import column_named
from dynamic_tables.engines.duckdb.annotations import keeping_comments
from dynamic_tables.engines.duckdb.hashing import row_hash
from dynamic_tables.engines.duckdb.inspector import HOT_PREFIX
from dynamic_tables.engines.partitions import is_older, month_of
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.errors import ConfigError, DynamicTableError
from dynamic_tables.names import TableName, digest, literal, quote
from dynamic_tables.plan.types import decimal_digits
from dynamic_tables.syntax.expressions import Literal, listed

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

UNENCRYPTED = (
    "its database is encrypted, and the files of a cold tier would not be. Remove cold_after and cold_location."
)
_MOST_FILES_A_MONTH = 32
_SAFE_IN_PARQUET = re.compile(
    r"(BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE|VARCHAR|BLOB|UUID"
    r"|DATE|TIME|TIMESTAMP( WITH TIME ZONE)?)(\[\])*"
)
_warn_once = cache(logging.getLogger("dynamic_tables").warning)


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

    def rows(self) -> str | None:
        """The query for both tiers, which does not rely on the view."""
        arms = [f"FROM {self._hot}"] if self._has_hot_table else []
        return " UNION ALL BY NAME ".join([*arms, *([self._read(self.files)] if self.files else [])]) or None

    def start_afresh(self) -> None:
        """After the hot table was filled with every row."""
        self._storage.cold_location = self._storage.wanted_cold_location
        self._list([])

    def remove(self) -> None:
        """After the rows went elsewhere."""
        self._session.execute(f"DROP TABLE IF EXISTS {self._hot}")
        self._storage.cold_files = None

    def missing_files(self) -> list[ColdFile]:
        """One that moved along with `cold_location` is listed under its new path, and is not missing."""
        location = self._storage.wanted_cold_location
        moved = {
            file: ColdFile(str(path), file.month, file.rows)
            for file in self.files
            if not os.path.exists(file.path) and (path := Path(location, *Path(file.path).parts[-2:])).exists()
        }
        files = [moved.get(file, file) for file in self.files]
        missing = [file for file in files if not os.path.exists(file.path)]
        if moved and not missing:
            self._relist(files)
        self._storage.cold_files = files if self.exists else None
        return missing

    def forget(self, files: list[ColdFile]) -> None:
        self._relist([file for file in self.files if file not in files])

    def unlisted_files(self) -> list[Path]:
        """Those that this database wrote for the table, and no longer reads."""
        paths = {file.path for file in self.files}
        found = self._directory().glob("*.parquet*") if self._storage.cold_location else ()
        return sorted(path for path in found if str(path) not in paths)

    def warm(self, condition: str) -> None:
        """Moves the files that hold matching rows back into the hot table."""
        if self.files:
            rows = f"({self._read(self.files, named=True)}) AS cold"
            found = self._session.fetch(f"SELECT DISTINCT _cold_file FROM {rows} WHERE {condition}")
            self._warm([file for file in self.files if (file.path,) in found])

    def cool(self) -> None:
        """Moves the partitions that are old enough into files, one for each month."""
        session, config = self._session, self._record.definition.config
        assert config.partition_by and config.cold_after
        types = {column[0]: column[1] for column in self._record.progress.columns}
        name = column_named("partition_by", config.partition_by, types)
        is_old = is_older(session, config, Literal(quote(name)), types[name], config.cold_after)
        month = month_of(quote(name))
        months = session.fetch(
            f"SELECT {month}, CAST(min({quote(name)}) AS VARCHAR) FROM {self._hot} WHERE {is_old} GROUP BY 1"
        )
        if months and session.is_encrypted:
            _warn_once(f"{self._record.name}: no more rows move to files, because {UNENCRYPTED}")
            return
        written = []
        for label, first in months:
            earlier = [file for file in self.files if file.month == label]
            is_crowded = len(earlier) >= _MOST_FILES_A_MONTH
            self._warm(earlier if is_crowded else [])
            from_first = "" if is_crowded else f" AND {quote(name)} >= CAST({literal(first)} AS {types[name]})"
            written.append(self._move(f"{is_old} AND {month} = {literal(label)}{from_first}", label, name))
        if written:
            self._list([*self.files, *written])

    def _move(self, condition: str, month: str, key: str) -> ColdFile:
        session, columns = self._session, self._record.progress.columns
        rows = f"{self._hot} AS hot WHERE {condition}"
        totals = f"SELECT count(*), sum({row_hash((quote(name), type_) for name, type_ in columns)}) FROM"
        ((count, checksum),) = session.fetch(f"{totals} {rows}")
        # The same rows may arrive twice, and each listed file must have a name of its own.
        paths = (
            self._directory() / f"{month}_{digest(repr((columns, count, checksum)))}_{n}.parquet"
            for n in itertools.count(1)
        )
        path = next(path for path in paths if all(file.path != str(path) for file in self.files))
        file = ColdFile(str(path), month, count)
        if not path.exists():
            # Parquet would round a HUGEINT or an INTERVAL, so such types are stored as text.
            items = (f"{quote(n) if _is_safe(t) else f'CAST({quote(n)} AS VARCHAR)'} AS {quote(n)}" for n, t in columns)
            self._write(f"SELECT {listed(items)} FROM {rows} ORDER BY hot.{quote(key)}", path)
        if session.fetch(f"{totals} ({self._read([file])})") != [(count, checksum)]:
            raise DynamicTableError(
                f"its rows do not survive a trip through {path} unchanged. If that file is damaged, delete it. "
                "Otherwise remove cold_after."
            )
        session.execute(f"DELETE FROM {rows}")
        return file

    def _write(self, query: str, path: Path) -> None:
        """A file gets its name only once it is whole."""
        draft = Path(f"{path}.{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._session.execute(f"COPY ({query}) TO {literal(str(draft))} (FORMAT parquet, COMPRESSION zstd)")
            _sync(draft)
            draft.replace(path)
            _sync(path.parent)
        except OSError as error:
            raise ConfigError(
                f"cold_location {path.parent} cannot be written ({error.strerror}). Correct it."
            ) from None
        finally:
            with suppress(OSError):
                draft.unlink()

    def _warm(self, files: list[ColdFile]) -> None:
        if files:
            self._session.execute(f"INSERT INTO {self._hot} {self._read(files)}")
            self._list([file for file in self.files if file not in files])

    def _read(self, files: list[ColdFile], named: bool = False) -> str:
        items = [f"CAST({quote(name)} AS {type_}) AS {quote(name)}" for name, type_ in self._record.progress.columns]
        paths = listed(literal(re.sub(r"[*?\[]", r"[\g<0>]", file.path)) for file in files)
        options = "hive_partitioning = false" + ", filename = '_cold_file'" * named
        return f"SELECT {listed(items + ['_cold_file'] * named)} FROM read_parquet([{paths}], {options})"

    def _relist(self, files: list[ColdFile]) -> None:
        """A view or a hot table that was changed by hand is left for the rebuild that this causes."""
        found = self._session.inspector.find(self._record.name.key)
        if found and found.fingerprint == self._record.progress.fingerprint:
            self._list(files)
        self._storage.cold_files = files

    def _list(self, files: list[ColdFile]) -> None:
        self._storage.cold_files = files
        cold = f" UNION ALL {self._read(files)}" if files else ""
        hot = f"{INTERNAL_SCHEMA}.{quote(hot_name(self._record).name)}"
        with keeping_comments(self._session, self._record.name):
            self._session.execute(f"CREATE OR REPLACE VIEW {self._record.name.sql} AS SELECT * FROM {hot}{cold}")
            self._session.inspector.forget()

    @property
    def _has_hot_table(self) -> bool:
        return self._session.inspector.find(hot_name(self._record).key) is not None

    def _directory(self) -> Path:
        """A copy of the database, or a new one at its path, has another, and so prunes none of these files."""
        identity = digest(f"{self._session.path} {self._session.inspector.catalog_token}")
        return Path(self._storage.cold_location, f"{self._record.id}_{identity}")


def _is_safe(type_: str) -> bool:
    return bool(_SAFE_IN_PARQUET.fullmatch(type_) or decimal_digits(type_))


def _sync(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
