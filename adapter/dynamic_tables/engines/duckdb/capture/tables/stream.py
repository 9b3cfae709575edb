"""Capture that asks nothing of writers: a checksum for each range of row ids, and a before-image.

New rows are read straight from the source. A range whose checksum moved is compared with its image.
"""

from __future__ import annotations

from functools import cached_property

from dynamic_tables.catalog.records import Record
from dynamic_tables.catalog.tracking import StreamMemo
from dynamic_tables.engines.duckdb.capture.capture import Capture
from dynamic_tables.engines.duckdb.capture.tables import stream_checksums
from dynamic_tables.engines.duckdb.capture.tables.stream_checksums import RANGE_BITS, RANGE_ID, Ranges, checksums
from dynamic_tables.engines.duckdb.hashing import row_hash
from dynamic_tables.engines.feed import Change, Unknown
from dynamic_tables.rules.changes import SIGN, Delta, SourceDelta
from dynamic_tables.rules.script import TableHints, select, union_all
from dynamic_tables.syntax.expressions import Column

_SMALL_TABLE_ROWS = 1_000_000
# A change past both of these is bulk: following it row by row would cost more than a rebuild.
BULK_ROWS, BULK_SHARE = 200_000, 0.05
_SAMPLING = 4096
_RANGE = Column(RANGE_ID, "BIGINT")


def wants_image(consumers: list[Record], rows: int) -> bool:
    """From the start. Any other table gets one when it first needs it."""
    modes = _modes(consumers)
    return "incremental" in modes or (bool(modes) and rows <= _SMALL_TABLE_ROWS)


def _modes(consumers: list[Record]) -> set[str]:
    """The refresh modes of those that can use a change."""
    return {c.definition.config.refresh_mode for c in consumers if c.progress.mode != "full"} - {"full"}


class StreamCapture(Capture[StreamMemo]):
    memo_type = StreamMemo
    follows_database = True

    def start(self) -> None:
        for cached in ("_rows", "_hashed", "_sample"):  # The columns may be new.
            vars(self).pop(cached, None)
        stored = self.internal("checksums")
        self.session.execute(f"CREATE OR REPLACE TABLE {stored} AS {checksums(self._rows, self._hashed)}")
        self._note_end()
        if self.memo.has_image or self._wants_image_from_start:
            self._take_image()
        else:
            self._keep_sample()

    def add_consumer(self) -> None:
        if not self.memo.has_image and self._wants_image_from_start:
            self.start()

    def poll(self) -> Change:
        memo, script, stored = self.memo, self.script, self.internal("checksums")
        if memo.was_unchanged and self._is_still_unchanged():
            return None
        last_row_id, earlier_rows = memo.last_row_id, self.tracking.rows
        query = checksums(self._rows, self._hashed, f"_row_id <= {last_row_id}")
        fresh = script.gather("checksums", query, f"Compute a checksum for each range of the rows of {self.source}.")
        changed = stream_checksums.unequal(script, fresh, stored)
        new_rows = select([*self.columns, RANGE_ID, f"1 AS {SIGN}"], self._rows, f"_row_id > {last_row_id}")
        added = script.table("new checksums", checksums(f"({new_rows})", self._hashed), "Compute those of new rows.")
        memo.was_unchanged = not changed.count and not added.rows
        if memo.was_unchanged:
            return None
        both = f"({union_all(select(['*'], part) for part in (fresh, added.name))})"
        memo.was_unchanged = is_reload = bool(changed.count) and self._adds_up("checksum", both)
        if is_reload and memo.has_image:
            # The same rows in other places. The stored ranges still describe the image.
            return None
        stream_checksums.update(script, stored, fresh, changed, select(["*"], added.name), last_row_id)
        self._note_end()
        if is_reload:
            return None
        if not changed.count:
            return self._appended(new_rows)
        most = self._most_followed(earlier_rows)
        if memo.has_image:
            return self._compared(changed, new_rows, last_row_id, most)
        if changed.rows > most and self._sampled_change() > most:
            return self._bulk()
        if self._modes:
            self._take_image()
        return Unknown(f"rows of {self.source} were updated or deleted, and it had no before-image")

    def peek(self) -> Change:
        script, last_row_id = self.script, self.memo.last_row_id
        if self._is_still_unchanged():
            return None
        fresh = script.gather("checksums", checksums(self._rows, self._hashed, f"_row_id <= {last_row_id}"))
        changed = stream_checksums.unequal(script, fresh, self.internal("checksums"))
        arms = [select([*self.columns, f"1 AS {SIGN}"], self._rows, f"_row_id > {last_row_id}")]
        if changed.count:
            if not self.memo.has_image:
                return Unknown(f"rows of {self.source} were updated or deleted, and it had no before-image")
            old_rows = f"_row_id <= {last_row_id} AND {changed.condition}"
            now = script.view("rows after", select(self.columns, self._rows, old_rows))
            before = script.view("rows before", select(self.columns, self.internal("image"), changed.condition))
            most = self._most_followed(self.tracking.rows)
            if not (differing := self.session.dialect.difference(script, now, before, self.columns, most)):
                return Unknown(f"a large share of {self.source} changed", bulk=True)
            arms.append(select([*self.columns, SIGN], differing))
        return self.netted(script.view("uncaptured", union_all(arms)))

    @cached_property
    def _rows(self) -> str:
        return f"({select(['*', f'_row_id >> {RANGE_BITS} AS {RANGE_ID}'], self.with_row_ids())})"

    @cached_property
    def _hashed(self) -> str:
        # hash() follows a default collation as it does a column's.
        collated = bool(self.tracking.collations) or self.session.inspector.has_default_collation()
        return row_hash(((c.name, c.type) for c in self.columns), collated)

    @property
    def _modes(self) -> set[str]:
        return _modes(self.consumers)

    @property
    def _wants_image_from_start(self) -> bool:
        return wants_image(self.consumers, self.tracking.rows)

    def _most_followed(self, rows: int) -> float:
        """How many of that many rows may change before the change is bulk."""
        return float("inf") if "incremental" in self._modes else max(BULK_ROWS, BULK_SHARE * rows)

    def _is_still_unchanged(self) -> bool:
        """One checksum of the whole table takes half the time of one for each range."""
        last_row_id = self.memo.last_row_id
        return self._adds_up(self._hashed, self._rows, f"coalesce(max(_row_id), -1) = {last_row_id}")

    def _adds_up(self, checksum: str, relation: str, *tests: str) -> bool:
        """Whether the table holds the same rows as before, in whatever order."""
        same = f"sum({checksum}) IS NOT DISTINCT FROM ({select(['sum(checksum)'], self.internal('checksums'))})"
        purpose = f"Check by one checksum whether {self.source} holds the same rows as before."
        return all(self.script.row(select([same, *tests], relation), purpose) or ())

    def _note_end(self) -> None:
        session = self.session
        with session.trace.purpose(f"Note where {self.source} ends, to tell appended rows from the others next time."):
            last_range = session.inspector.value(select([f"coalesce(max({RANGE_ID}), 0)"], self.internal("checksums")))
            items = [f"(SELECT count(*) FROM {self.relation})", "coalesce(max(_row_id), -1)"]
            ((self.tracking.rows, self.memo.last_row_id),) = session.fetch(
                select(items, self._rows, f"_row_id >= {last_range << RANGE_BITS}")
            )

    def _take_image(self) -> None:
        image = select([*self.columns, RANGE_ID], self._rows)
        self.session.execute(f"CREATE OR REPLACE TABLE {self.internal('image')} AS {image}")
        self.memo.has_image = True

    def _appended(self, new_rows: str) -> SourceDelta:
        new = self.script.table("appended", new_rows, f"Read the rows appended to {self.source}.")
        if self.memo.has_image:
            insert = f"INSERT INTO {self.internal('image')} SELECT * EXCLUDE ({SIGN}) FROM {new.name}"
            self.script.write(insert, purpose="Add them to the before-image.")
        return SourceDelta(self.stored(new.name), new.rows, inserts_only=True)

    def _compared(self, changed: Ranges, new_rows: str, last_row_id: int, most: float) -> Change:
        script, dialect, image = self.script, self.session.dialect, self.internal("image")
        placed = (*self.columns, _RANGE)
        with self.session.trace.purpose("Find the runs of row ids that cover the changed ranges."):
            spans = changed.spans(script)
        within = " OR ".join(f"_row_id BETWEEN {span[0]} AND {span[-1]}" for span in spans)
        old_rows = f"_row_id <= {last_row_id} AND ({within}) AND {changed.condition}"
        many = max(BULK_ROWS, BULK_SHARE * self.tracking.rows)
        # The comparison reads them several times. Ranges that lie scattered take a long scan each time.
        are_copied = changed.rows <= max(BULK_ROWS, sum(map(len, spans)) / 2)

        def step(hint: str, query: str, purpose: str) -> str:
            return script.gather(hint, query, purpose) if are_copied else script.view(hint, query)

        now = step("rows after", select(placed, self._rows, old_rows), f"Read those ranges from {self.source}.")
        before = step("rows before", select(placed, image, changed.condition), "Read them from its before-image.")
        if differing := dialect.difference(script, now, before, placed, many):
            purpose = "Collect the differing and the appended rows, to bring the before-image up to date."
            moved = script.table("image changes", union_all([select(["*"], differing), new_rows]), purpose)
            script.hints[image] = TableHints(self.tracking.rows, order=(RANGE_ID,))
            dialect.apply(script, image, {c.name: c for c in placed}, Delta(moved.name, rows=moved.rows), collated=True)
            return self.netted(moved.name)
        # Many rows left their places, but a reload or a vacuum may only have moved them.
        if not (differing := dialect.difference(script, self._rows, image, self.columns, most)):
            return self._bulk()
        change = self.netted(differing)
        self._take_image()
        return change

    @cached_property
    def _sample(self) -> str:
        """A table of some of the rows' hashes, chosen by value."""
        hashes = f"({select([f'{self._hashed} AS _hash'], self._rows)})"
        return self.script.gather(
            "sample", select(["_hash"], hashes, f"_hash & {_SAMPLING - 1} = 0"), f"Sample the rows of {self.source}."
        )

    def _keep_sample(self) -> None:
        self.session.execute(f"CREATE OR REPLACE TABLE {self.internal('sample')} AS FROM {self._sample}")

    def _sampled_change(self) -> int:
        """Without an image, tells rows that changed from rows that only moved. An update counts twice."""
        gone = f"FROM {self.internal('sample')} EXCEPT ALL FROM {self._sample}"
        return 2 * _SAMPLING * self.session.inspector.value(f"SELECT count(*) FROM ({gone})")

    def _bulk(self) -> Unknown:
        """While changes are this large, an image is not worth its upkeep."""
        if self.memo.has_image:
            self.memo.has_image = False
            self.session.execute(f"DROP TABLE {self.internal('image')}")
        self._keep_sample()
        return Unknown(f"a large share of {self.source} changed", bulk=True)
