"""Rebuilds a table that has frozen rows in place: only the active ones, and those that were thawed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.table_store import TableStore
from dynamic_tables.formatting import counted
from dynamic_tables.names import quoted_list
from dynamic_tables.refresh.comparison import compare
from dynamic_tables.refresh.frozen import is_not_true, is_true
from dynamic_tables.refresh.written import ALWAYS_DIFFED_ROWS, Note, Written
from dynamic_tables.rules.script import Script, select, union_all
from dynamic_tables.syntax.expressions import Expr

if TYPE_CHECKING:
    from dynamic_tables.refresh.writer import TableWriter


@dataclass(frozen=True)
class FrozenRebuild:
    writer: TableWriter
    record: Record
    script: Script
    store: TableStore

    def with_frozen_rows(self, query: str, wanted: str) -> str:
        """The plan gives only active rows, so the frozen ones come from the query as written."""
        active = select(["*"], f"({query}) AS active", is_not_true(self._frozen))
        frozen = select(["*"], f"({self.writer.written_query}) AS frozen", f"{self._frozen} AND {wanted}")
        return union_all([active, frozen])

    def run(self, query: str, thawed: str | None) -> tuple[Written, int]:
        """The net change, and the number of rows that were deleted to make it."""
        writer, script, table, deleted = self.writer, self.script, self.store.table, 0
        region = f"({is_not_true(self._frozen)} OR {thawed or 'FALSE'})"
        fresh = script.table("rebuilt", self.with_frozen_rows(query, thawed or "FALSE"))
        self.store.make_writable(region)
        self.store.forget_kept_rows(region)
        held = script.view("active", select(["*"], table, region))
        written = writer.difference(fresh.name, held) or Written()
        if thawed:
            self._note_removed(fresh.name, held)
        if written.change:
            deleted = script.write(f"DELETE FROM {table} WHERE {region}")
            script.write(f"INSERT INTO {table} ({quoted_list(writer.columns)}) SELECT * FROM {fresh.name}")
        self.record.progress.rows = self.store.count_rows()
        if thawed or self.record.progress.rows <= ALWAYS_DIFFED_ROWS:
            self._recount_late_rows()
        return written, deleted

    @property
    def _frozen(self) -> Expr:
        return self.writer.frozen.on_table(self.writer.frozen.condition)

    def _note_removed(self, fresh: str, held: str) -> None:
        added, removed = compare(self.script, fresh, held, self.record.progress.columns, self._frozen).counts()
        summary = f"removed {counted(removed, 'frozen row')} that the query does not give, and added {added:,}"
        self.writer.notes.append(Note(summary, is_warning=removed > added))

    def _recount_late_rows(self) -> None:
        script, frozen = self.script, is_true(self._frozen)
        expected = script.gather("frozen now", select(["*"], f"({self.writer.written_query}) AS fresh", frozen))
        late = self.writer.difference(expected, script.view("frozen", select(["*"], self.record.name.sql, frozen)))
        self.record.progress.storage.late_rows = late.inserted + late.deleted if late else 0
