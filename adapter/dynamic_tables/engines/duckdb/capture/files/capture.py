"""Capture for files: list them, and read those that are new or have changed.

A deleted file cannot be read again, so the captured columns of each file are kept in an image. Queries read that too.
"""

from __future__ import annotations

from functools import cached_property

from dynamic_tables.catalog.tracking import FilesMemo
from dynamic_tables.engines.duckdb.capture.capture import Capture
from dynamic_tables.engines.duckdb.capture.files.file_set import FileSet
from dynamic_tables.engines.duckdb.capture.files.listing import File
from dynamic_tables.engines.duckdb.capture.files.reader import text_list
from dynamic_tables.engines.feed import Change, Unknown
from dynamic_tables.errors import EngineError
from dynamic_tables.rules.changes import SIGN, SourceDelta, SourceRows
from dynamic_tables.rules.script import select
from dynamic_tables.syntax.expressions import listed


class FileCapture(Capture[FilesMemo]):
    memo_type = FilesMemo

    def prepare(self) -> None:
        """Spares the planner from sniffing the files again, if none that decide the columns has changed."""
        summary = self.memo.summary
        if summary and summary.sample_digest == self._now.sample_digest:
            described = [(name, type_) for name, type_ in summary.described]
            self.session.inspector.remember_external(self.relation, described)

    def start(self) -> None:
        memo, image = self.memo, self.internal("image")
        is_widening = memo.summary is not None
        memo.next_id = 0
        self.session.execute(f"CREATE OR REPLACE TABLE {self._manifest} (id INTEGER, path VARCHAR, stamp VARCHAR)")
        self.tracking.rows = self.session.execute(f"CREATE OR REPLACE TABLE {image} AS {self._read(self._now.files)}")
        self._check_types(image)
        if is_widening and self._now.has_moved_on():
            raise EngineError(f"the files of {self.source} changed while they were being read")
        self.memo.summary = self._now.summary()

    def poll(self) -> Change:
        earlier = self.memo.summary
        assert earlier
        if earlier.listing_digest == self._now.listing_digest:
            return None
        known = self.session.fetch(f"SELECT id, path, stamp FROM {self._manifest}")
        reads_alike = earlier.reading_digest == self._now.reading_digest
        valid = {(file.path, file.stamp) for file in self._now.files if reads_alike}
        kept = {path for _, path, stamp in known if (path, stamp) in valid}
        removed = self._remove([id_ for id_, path, _ in known if path not in kept])
        added = self._add([file for file in self._now.files if file.path not in kept])
        self.memo.summary = self._now.summary()
        if not (added and removed):
            return added or removed
        return self.compared(added.rows.relation, removed.rows.relation)

    def recheck(self) -> Change:
        totals = select(["count(*)", self.checksum(self.current())], self.internal("image"))
        before = self.session.fetch(totals)
        self.memo.summary = None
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
        rows = self.script.table(
            "retracted",
            select([*self.columns, f"-1 AS {SIGN}"], image, f"_file {wanted}"),
            "Retract the rows of the files that changed or went.",
        )
        self.tracking.rows -= self.session.execute(f"DELETE FROM {image} WHERE _file {wanted}")
        self.session.execute(f"DELETE FROM {self._manifest} WHERE id {wanted}")
        return SourceDelta(self.stored(rows.name), rows.rows) if rows.rows else None

    def _add(self, files: list[File]) -> SourceDelta | None:
        if not files:
            return None
        rows = self.script.table("new files", self._read(files, f"1 AS {SIGN}"), "Read the new and changed files.")
        self._check_types(rows.name)
        self.tracking.rows += self.session.execute(
            f"INSERT INTO {self.internal('image')} SELECT * EXCLUDE ({SIGN}) FROM {rows.name}"
        )
        return SourceDelta(self.stored(rows.name), rows.rows, inserts_only=True) if rows.rows else None

    def _read(self, files: list[File], *more_items: str) -> str:
        """Enters the files in the manifest, and returns the query for their rows."""
        if not self._now.files:
            raise EngineError(f"no file matches {self._now.reader.patterns}")
        memo, stamps = self.memo, {file.path: file.stamp for file in files}
        first_id, memo.next_id = memo.next_id, memo.next_id + len(stamps)
        ids = f"system.main.range({first_id}, {memo.next_id})"
        entries = [ids, text_list([*stamps]), text_list([*stamps.values()])]
        self.session.execute(f"INSERT INTO {self._manifest} SELECT {listed(f'unnest({e})' for e in entries)}")
        rows = self._now.query(self.items, [column.type for column in self.columns], files)
        joined = f"({rows}) AS files JOIN {self._manifest} AS manifest USING (path)"
        return select([*self.columns, "id AS _file", *more_items], joined, f"id >= {first_id}")

    def _check_types(self, table: str) -> None:
        types = [type_ for _, type_ in self.session.inspector.describe(table)]
        if types[: len(self.columns)] != [column.type for column in self.columns]:
            raise EngineError(f"the column types of {self.source} changed while its files were being read")

    @property
    def _manifest(self) -> str:
        return self.internal("files")

    @cached_property
    def _now(self) -> FileSet:
        return FileSet(self.session, self.relation, self.memo.summary)
