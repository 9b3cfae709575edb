"""Capture for files: list them, and read those that are new or have changed.

A deleted file cannot be read again, so the captured columns of each file are kept in an image. Queries read that too.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from dynamic_tables.capture.capture import Capture
from dynamic_tables.capture.feed import Change, Unknown
from dynamic_tables.capture.files.listing import File, list_files
from dynamic_tables.capture.files.reader import FileReader, file_reader, path_list, text_list
from dynamic_tables.capture.files.sample import Sample, have_columns, sample_of
from dynamic_tables.errors import EngineError
from dynamic_tables.names import digest, fold, literal, quote
from dynamic_tables.plan.inspector import Described
from dynamic_tables.rules.changes import SIGN, SourceDelta, SourceRows
from dynamic_tables.rules.script import select
from dynamic_tables.syntax.expressions import listed

_PATH = "_dynamic_tables_path"


class FileCapture(Capture):
    def prepare(self) -> None:
        """Spares the planner from sniffing the files again, if none that decide the columns has changed."""
        memo = self.tracking.memo
        if memo["sample"] == self._sample_digest:
            self.session.inspector.remember_external(self.relation, [tuple(column) for column in memo["described"]])

    def start(self) -> None:
        memo, image = self.tracking.memo, self.internal("image")
        is_widening = "listing" in memo
        memo["next_id"] = 0
        self.session.execute(f"CREATE OR REPLACE TABLE {self._manifest} (id INTEGER, path VARCHAR, stamp VARCHAR)")
        self.tracking.rows = self.session.execute(f"CREATE OR REPLACE TABLE {image} AS {self._read(self._files)}")
        self._check_types(image)
        if is_widening and not set(self._files) <= set(list_files(self.session, self._reader)):
            raise EngineError(f"the files of {self.source} changed while they were being read")
        self._remember()

    def poll(self) -> Change:
        memo = self.tracking.memo
        if memo["listing"] == self._listing_digest:
            return None
        known = self.session.fetch(f"SELECT id, path, stamp FROM {self._manifest}")
        valid = {(file.path, file.stamp) for file in self._files} if memo["reading"] == self._reading_digest else set()
        kept = {path for _, path, stamp in known if (path, stamp) in valid}
        removed = self._remove([id_ for id_, path, _ in known if path not in kept])
        added = self._add([file for file in self._files if file.path not in kept])
        self._remember()
        if not (added and removed):
            return added or removed
        return self.compared(added.rows.relation, removed.rows.relation)

    def recheck(self) -> Change:
        totals = select(["count(*)", self.checksum(self.current())], self.internal("image"))
        before = self.session.fetch(totals)
        del self.tracking.memo["listing"]
        self.start()
        if self.session.fetch(totals) == before:
            return None
        return Unknown(f"files of {self.source} had changed, though their sizes and times had not")

    def current(self) -> SourceRows:
        return self.stored(self.internal("image"))

    def _remove(self, ids: list[int]) -> SourceDelta | None:
        if not ids:
            return None
        image, wanted = self.internal("image"), f"IN (SELECT unnest(CAST('{ids}' AS INTEGER[])))"
        rows = self.script.table("retracted", select([*self.columns, f"-1 AS {SIGN}"], image, f"_file {wanted}"))
        self.tracking.rows -= self.session.execute(f"DELETE FROM {image} WHERE _file {wanted}")
        self.session.execute(f"DELETE FROM {self._manifest} WHERE id {wanted}")
        return SourceDelta(self.stored(rows.name), rows.rows) if rows.rows else None

    def _add(self, files: list[File]) -> SourceDelta | None:
        if not files:
            return None
        rows = self.script.table("new files", self._read(files, f"1 AS {SIGN}"))
        self._check_types(rows.name)
        self.tracking.rows += self.session.execute(
            f"INSERT INTO {self.internal('image')} SELECT * EXCLUDE ({SIGN}) FROM {rows.name}"
        )
        return SourceDelta(self.stored(rows.name), rows.rows, inserts_only=True) if rows.rows else None

    def _read(self, files: list[File], *more_items: str) -> str:
        """Enters the files in the manifest, and returns the query for their rows."""
        if not self._files:
            raise EngineError(f"no file matches {self._reader.patterns}")
        memo, stamps = self.tracking.memo, {file.path: file.stamp for file in files}
        first_id, memo["next_id"] = memo["next_id"], memo["next_id"] + len(stamps)
        entries = [f"range({first_id}, {memo['next_id']})", text_list([*stamps]), text_list([*stamps.values()])]
        self.session.execute(f"INSERT INTO {self._manifest} SELECT {listed(f'unnest({e})' for e in entries)}")
        joined = f"({self._rows_by_path(files)}) AS files JOIN {self._manifest} AS manifest USING (path)"
        return select([*self.columns, "id AS _file", *more_items], joined, f"id >= {first_id}")

    def _rows_by_path(self, files: list[File]) -> str:
        wanted = {file.path for file in files}
        opened = wanted | {file.path for file in (*self._sample.sniffed, *self._sample.partitions)}
        paths = [file.path for file in self._files if file.path in opened]
        if (column := self._own_path_column()) or self._may_skip_sample(files, len(opened) - len(wanted)):
            # With this option the reader prunes files by their paths, so the sample is sniffed but not read.
            call, path = self._reader.call(path_list(paths), filename=literal(column or _PATH)), quote(column or _PATH)
        else:
            call, path = self._reader.call(path_list(paths)), "filename"
            if self._has_column("filename"):
                path = f"({text_list(paths)})[CAST(file_index AS BIGINT) + 1]"
        where = f"list_contains({text_list(sorted(wanted))}, {path})" if opened != wanted else ""
        return select([*self.items, f"{path} AS path"], call, where)

    def _may_skip_sample(self, files: list[File], skipped: int) -> bool:
        """The filename option also turns off the check that a CSV file fits the glob, and would round 1.5 to 2."""
        if not self._sample.dialect:
            return True
        columns = self._described
        return len(files) <= skipped and all(have_columns(self.session, self._reader, [f], columns) for f in files)

    def _own_path_column(self) -> str | None:
        """The column that the model's own filename option adds."""
        option = self._reader.options.get("filename")
        name = self.session.inspector.value(f"SELECT {option}") if option else None
        if isinstance(name, str) and self._has_column(name):
            return name
        return "filename" if name else None

    def _has_column(self, name: str) -> bool:
        return any(fold(column) == fold(name) for column, _ in self._described)

    def _check_types(self, table: str) -> None:
        types = [type_ for _, type_ in self.session.inspector.describe(table)]
        if types[: len(self.columns)] != [column.type for column in self.columns]:
            raise EngineError(f"the column types of {self.source} changed while its files were being read")

    def _remember(self) -> None:
        self.tracking.memo.update(
            listing=self._listing_digest,
            count=len(self._files),
            sample=self._sample_digest,
            reading=self._reading_digest,
            described=self._described,
        )

    @property
    def _manifest(self) -> str:
        return self.internal("files")

    @property
    def _described(self) -> Described:
        return self.session.inspector.describe_external(self.relation)

    @cached_property
    def _reader(self) -> FileReader:
        reader = file_reader(self.session.inspector, self.relation)
        assert reader
        return reader

    @cached_property
    def _files(self) -> list[File]:
        return list_files(self.session, self._reader)

    @cached_property
    def _sample(self) -> Sample:
        sample = sample_of(self.session, self._reader, self._files)
        if sample.is_union and (stand_ins := self._earlier_stand_ins() or self._new_stand_ins()):
            self.tracking.memo["stand_ins"] = stand_ins
            return Sample([self._files[place] for place in stand_ins], [], [])
        self.tracking.memo.pop("stand_ins", None)
        return sample

    def _earlier_stand_ins(self) -> list[int] | None:
        """They still serve if files were only added at the end, and add nothing to the union."""
        memo = self.tracking.memo
        if "stand_ins" not in memo or _digest_of(self._files[: memo["count"]]) != memo["listing"]:
            return None
        added = self._files[memo["count"] :]
        files = [*(self._files[place] for place in memo["stand_ins"]), *added]
        still_serve = not added or have_columns(self.session, self._reader, files, memo["described"])
        return memo["stand_ins"] if still_serve else None

    def _new_stand_ins(self) -> list[int] | None:
        """The first and the last file, unless one between them has other columns."""
        ends = [*self._files[:1], *self._files[-1:]]
        if len(self._files) > 2 and have_columns(self.session, self._reader, ends, self._described):
            return [0, len(self._files) - 1]
        return None

    @cached_property
    def _listing_digest(self) -> str:
        return _digest_of(self._files)

    @cached_property
    def _sample_digest(self) -> str:
        folders = [file.path.rpartition("/")[0] for file in self._sample.partitions]
        return _digest_of(self._sample.sniffed) + digest(repr(sorted(folders)))

    @cached_property
    def _reading_digest(self) -> str:
        """While this stays the same, an unchanged file gives the same rows."""
        return _digest_of(self._sample.dialect) + digest(repr(self._described))


def _digest_of(files: Iterable[File]) -> str:
    return digest("\0".join(file.path + file.stamp for file in files))
