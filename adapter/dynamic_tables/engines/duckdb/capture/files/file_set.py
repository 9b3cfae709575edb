"""The files behind one reader as of this round, and how to read some of them as the whole glob would."""

from __future__ import annotations

import time
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dynamic_tables.catalog.tracking import FileSummary
from dynamic_tables.engines.duckdb.capture.files.listing import File, list_files
from dynamic_tables.engines.duckdb.capture.files.reader import file_reader, path_list, text_list
from dynamic_tables.engines.duckdb.capture.files.sample import Sample, have_columns, sample_of
from dynamic_tables.names import digest, fold, literal, quote
from dynamic_tables.plan.inspector import Described
from dynamic_tables.rules.script import select

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

_PATH = "_dynamic_tables_path"
_MOST_LISTED_PATHS = 64


class FileSet:
    def __init__(self, session: DuckDBSession, relation: str, earlier: FileSummary | None) -> None:
        """`earlier` is of the files that were last read."""
        reader = file_reader(session.inspector, relation)
        assert reader
        self._session, self._relation, self._earlier = session, relation, earlier
        self.reader = reader
        self._listed_at = time.time()
        self.files = list_files(session, reader, self._listed_at)
        self._whole_sample = sample_of(session, reader, self.files)

    def summary(self) -> FileSummary:
        return FileSummary(
            listing_digest=self.listing_digest,
            count=len(self.files),
            sample_digest=self.sample_digest,
            stand_ins=self._stand_ins,
            reading_digest=self.reading_digest,
            described=[list(column) for column in self._described],
        )

    def has_moved_on(self) -> bool:
        return not set(self.files) <= set(list_files(self._session, self.reader, self._listed_at))

    def query(self, items: list[str], types: list[str], files: list[File]) -> str:
        """The items, which have these types, and the `path` of each row in these files, and perhaps in some others."""
        wanted = {file.path for file in files}
        sample = [] if self._read_alike_alone(files, types) else self._sample.sniffed + self._sample.partitions
        opened = wanted | {file.path for file in sample}
        paths = [file.path for file in self.files if file.path in opened]
        if (column := self._own_path_column()) or self._may_skip_sample(files, len(opened) - len(wanted)):
            # With this option the reader prunes files by their paths, so the sample is sniffed but not read.
            call, path = self.reader.call(path_list(paths), filename=literal(column or _PATH)), quote(column or _PATH)
        else:
            call, path = self.reader.call(path_list(paths)), "filename"
            if self._has_column("filename"):
                path = f"({text_list(paths)})[CAST(file_index AS BIGINT) + 1]"
        return select([*items, f"{path} AS path"], call, _pruning(path, sorted(wanted), sorted(opened - wanted)))

    @cached_property
    def listing_digest(self) -> str:
        return _digest_of(self.files)

    @cached_property
    def sample_digest(self) -> str:
        """While this stays the same, so do the columns."""
        folders = [file.path.rpartition("/")[0] for file in self._sample.partitions]
        return _digest_of(self._sample.sniffed) + digest(repr(sorted(folders)))

    @cached_property
    def reading_digest(self) -> str:
        """While this stays the same, an unchanged file gives the same rows."""
        return _digest_of(self._sample.dialect) + digest(repr(self._described))

    @property
    def _described(self) -> Described:
        return self._session.inspector.describe_external(self._relation)

    @cached_property
    def _sample(self) -> Sample:
        return Sample(self._at(self._stand_ins), [], []) if self._stand_ins else self._whole_sample

    @cached_property
    def _stand_ins(self) -> list[int]:
        """Under union_by_name: the places of a few files that have the same columns as all of them together."""
        earlier = self._earlier
        if not self._whole_sample.is_union or len(self.files) <= 2:
            return []
        if earlier and earlier.stand_ins and _digest_of(self.files[: earlier.count]) == earlier.listing_digest:
            added = self.files[earlier.count :]
            if not added or self._have_columns(self._at(earlier.stand_ins) + added, earlier.described):
                return earlier.stand_ins
        ends = [0, len(self.files) - 1]
        return ends if self._have_columns(self._at(ends), self._described) else []

    def _read_alike_alone(self, files: list[File], types: list[str]) -> bool:
        """JSON is slow to sniff, and its sample decides only the columns and the formats of dates and times."""
        if self.reader.format != "json" or any("DATE" in type_ or "TIME" in type_ for type_ in types):
            return False
        return len(files) < len(self._sample.sniffed) // 2 and self._have_columns(files, self._described)

    def _may_skip_sample(self, files: list[File], skipped: int) -> bool:
        """The filename option also turns off the check that a CSV file fits the glob, and would round 1.5 to 2."""
        if not self._sample.dialect:
            return True
        return len(files) <= skipped and all(self._have_columns([file], self._described) for file in files)

    def _own_path_column(self) -> str | None:
        """The column that the model's own filename option adds."""
        option = self.reader.options.get("filename")
        name = self._session.inspector.value(f"SELECT {option}") if option else None
        if isinstance(name, str) and self._has_column(name):
            return name
        return "filename" if name else None

    def _has_column(self, name: str) -> bool:
        return any(fold(column) == fold(name) for column, _ in self._described)

    def _have_columns(self, files: list[File], columns: list[Any]) -> bool:
        return have_columns(self._session, self.reader, files, columns)

    def _at(self, places: list[int]) -> list[File]:
        return [self.files[place] for place in places]


def _pruning(path: str, wanted: list[str], skipped: list[str]) -> str:
    """DuckDB copies the condition for each file that it tests, so a long one would take quadratic time."""
    if not skipped:
        return ""
    if len(wanted) <= _MOST_LISTED_PATHS:
        return f"system.main.list_contains({text_list(wanted)}, {path})"
    # As bytes, whatever the default collation.
    among = [each for each in skipped if wanted[0] < each < wanted[-1]][:_MOST_LISTED_PATHS]
    tested, first, last, *others = (
        f"system.main.encode({text})" for text in (path, *map(literal, (wanted[0], wanted[-1], *among)))
    )
    return " AND ".join([f"{tested} BETWEEN {first} AND {last}", *(f"{tested} <> {e}" for e in others)])


def _digest_of(files: Iterable[File]) -> str:
    return digest("\0".join(file.path + file.stamp for file in files))
