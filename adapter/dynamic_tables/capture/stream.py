"""Capture that asks nothing of writers: a checksum for each range of row ids, and a before-image.

New rows are read straight from the source. A range whose checksum moved is compared with its image.
"""

from __future__ import annotations

from dynamic_tables.capture.capture import Capture
from dynamic_tables.capture.feed import Change, Unknown
from dynamic_tables.engines.duckdb.hashing import row_hash
from dynamic_tables.names import fold
from dynamic_tables.rules.changes import SIGN, SourceDelta
from dynamic_tables.rules.script import select, union_all
from dynamic_tables.syntax.expressions import listed

_RANGE_ROWS = 8192
_SMALL_TABLE_ROWS = 1_000_000


class StreamCapture(Capture):
    follows_database = True

    def start(self) -> None:
        self._keep_checksums(self._checksums(-1))
        if self.tracking.memo.get("has_image") or self._wants_image_from_start():
            self._take_image()

    def welcome(self) -> None:
        if not self.tracking.memo.get("has_image") and self._wants_image_from_start():
            self.start()

    def poll(self) -> Change:
        memo = self.tracking.memo
        fresh, stored = self._checksums(memo["last_row_id"]), self.internal("checksums")
        totals = "SELECT sum(row_count), sum(checksum) FROM {}"
        if self.session.fetch(totals.format(fresh)) == self.session.fetch(totals.format(stored)):
            # Also after a reload in another order. The stored ranges still describe the image.
            if not memo.get("has_image"):
                self._keep_checksums(fresh)
            return None
        old_part = f"SELECT range_id, row_count, checksum FROM {fresh} WHERE NOT is_new"
        moved = f"({old_part} EXCEPT FROM {stored}) UNION ALL (FROM {stored} EXCEPT {old_part})"
        changed = self.script.table("changed ranges", f"SELECT DISTINCT range_id FROM ({moved})")
        is_new = f"_row_id > {memo['last_row_id']}"
        self._keep_checksums(fresh)
        if not changed.rows:
            return self._appended(is_new)
        if memo.get("has_image"):
            return self._compared(changed.name, is_new)
        if any(consumer.progress.has_state for consumer in self.consumers):
            self._take_image()
        return Unknown(f"rows of {self.source} were updated or deleted, and it had no before-image")

    def _rows(self) -> str:
        """The source's captured columns and row ids. Renaming uncovers the row id from a column named rowid."""
        names = [name for name, _ in self.session.inspector.describe(f"SELECT * FROM {self.relation}")]
        places = {fold(name): place for place, name in enumerate(names)}
        items = [f"s{places[fold(name)]} AS c{place}" for place, (name, _) in enumerate(self.tracking.columns)]
        renamed = f"{self.relation} AS source({listed(f's{place}' for place in range(len(names)))})"
        return f"({select([*items, 'rowid AS _row_id', f'rowid // {_RANGE_ROWS} AS _range_id'], renamed)})"

    def _checksums(self, last_row_id: int) -> str:
        hashed = row_hash(((c.name, c.type) for c in self.columns), collated=bool(self.tracking.collations))
        items = ["_range_id AS range_id", f"_row_id > {last_row_id} AS is_new", "count(*) AS row_count"]
        items += [f"sum({hashed}) AS checksum", "max(_row_id) AS last_row_id"]
        return self.script.table("checksums", select(items, self._rows(), group_by=["ALL"])).name

    def _keep_checksums(self, fresh: str) -> None:
        merged = select(
            ["range_id", "sum(row_count) AS row_count", "sum(checksum) AS checksum"], fresh, group_by=["ALL"]
        )
        self.session.execute(f"CREATE OR REPLACE TABLE {self.internal('checksums')} AS {merged}")
        ((self.tracking.rows, self.tracking.memo["last_row_id"]),) = self.session.fetch(
            f"SELECT coalesce(sum(row_count), 0), coalesce(max(last_row_id), -1) FROM {fresh}"
        )

    def _wants_image_from_start(self) -> bool:
        modes = {c.definition.config.refresh_mode for c in self.consumers if c.progress.mode != "full"} - {"full"}
        return "incremental" in modes or (bool(modes) and self.tracking.rows <= _SMALL_TABLE_ROWS)

    def _take_image(self) -> None:
        image = select([*self.columns, "_range_id"], self._rows())
        self.session.execute(f"CREATE OR REPLACE TABLE {self.internal('image')} AS {image}")
        self.tracking.memo["has_image"] = True

    def _appended(self, is_new: str) -> SourceDelta:
        new = self.script.table("appended", select([*self.columns, "_range_id", f"1 AS {SIGN}"], self._rows(), is_new))
        if self.tracking.memo.get("has_image"):
            self.session.execute(f"INSERT INTO {self.internal('image')} SELECT * EXCLUDE ({SIGN}) FROM {new.name}")
        return SourceDelta(self.stored(new.name), new.rows, inserts_only=True)

    def _compared(self, changed: str, is_new: str) -> Change:
        image, in_changed = self.internal("image"), f"_range_id IN (SELECT range_id FROM {changed})"
        parts = [
            select([*self.columns, "_range_id"], self._rows(), w) for w in (is_new, f"NOT {is_new} AND {in_changed}")
        ]
        now = self.script.table("rows now", union_all(parts)).name
        before = self.script.view("rows before", select(["*"], image, in_changed))
        differing = self.session.dialect.difference(self.script, now, before, self.columns, float("inf"))
        change = self.netted(differing) if differing else None
        self.session.execute(f"DELETE FROM {image} WHERE {in_changed}")
        self.session.execute(f"INSERT INTO {image} SELECT * FROM {now}")
        return change
