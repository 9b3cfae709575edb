"""Capture that asks nothing of writers: a checksum for each range of row ids, and a before-image.

New rows are read straight from the source. A range whose checksum moved is compared with its image.
"""

from __future__ import annotations

from functools import cached_property

from dynamic_tables.catalog.tracking import StreamMemo
from dynamic_tables.engines.duckdb.capture.capture import Capture
from dynamic_tables.engines.duckdb.capture.comparison import layout_of, netted_table
from dynamic_tables.engines.duckdb.capture.tables import stream_checksums
from dynamic_tables.engines.duckdb.capture.tables.image_limits import (
    bulk_limit,
    can_use_change,
    most_followed,
    wants_image,
)
from dynamic_tables.engines.duckdb.capture.tables.stream_checksums import (
    RANGE_BITS,
    RANGE_ID,
    Ranges,
    checksums,
    within,
)
from dynamic_tables.engines.duckdb.hashing import row_hash
from dynamic_tables.engines.feed import Change, Unknown
from dynamic_tables.plan.operators import Columns
from dynamic_tables.rules.changes import SIGN, Delta, SourceDelta
from dynamic_tables.rules.script import TableHints, select, union_all
from dynamic_tables.syntax.expressions import Column

# Up to here, netting the rows of the changed ranges is quicker than narrowing them down by their hashes first.
_MOST_NETTED_ROWS = 200_000
_SAMPLING = 4096
_RANGE = Column(RANGE_ID, "BIGINT")


class StreamCapture(Capture[StreamMemo]):
    memo_type = StreamMemo
    follows_database = True

    def start(self) -> None:
        for cached in ("_rows", "_hashed", "_sample"):  # The columns may be new.
            vars(self).pop(cached, None)
        self._take_checksums()
        if self.memo.has_image or self._wants_image_from_start:
            self._take_image()
        else:
            self._keep_sample()

    def add_consumer(self) -> None:
        if not self.memo.has_image and self._wants_image_from_start:
            self.start()

    def poll(self) -> Change:
        memo, script = self.memo, self.script
        if memo.was_unchanged and self._is_still_unchanged():
            return None
        last_row_id, most = memo.last_row_id, most_followed(self.consumers, self.tracking.rows)
        changed, new_rows = self._changed_ranges(), self._new_rows((*self.columns, _RANGE))
        added = script.table("new checksums", checksums(f"({new_rows})", self._hashed), "Compute those of new rows.")
        memo.was_unchanged = not changed.count and not added.rows
        if memo.was_unchanged:
            return None
        memo.was_unchanged = is_reload = bool(changed.count) and changed.only_moved(script, added.name)
        if is_reload and memo.has_image:
            # The same rows in other places. The stored ranges still describe the image.
            return None
        stream_checksums.update(script, self.internal("checksums"), changed, added.name, last_row_id)
        self._note_end()
        if is_reload:
            return None
        if not changed.count:
            return self._appended(new_rows)
        if memo.has_image:
            return self._compared(changed, new_rows, last_row_id, most)
        if changed.rows > most and self._sampled_change() > most:
            return self._bulk()
        if can_use_change(self.consumers):
            self._renew_image()
        return self._without_image

    def peek(self) -> Change:
        if self._is_still_unchanged():
            return None
        changed, arms = self._changed_ranges(), [self._new_rows(self.columns)]
        if changed.count:
            if not self.memo.has_image:
                return self._without_image
            most = most_followed(self.consumers, self.tracking.rows)
            if not (differing := self._difference(changed, self.columns, self.memo.last_row_id, most)):
                return self._too_large
            arms.append(select([*self.columns, SIGN], differing))
        return self.netted(self.script.view("uncaptured", union_all(arms)))

    @cached_property
    def _rows(self) -> str:
        return f"({select(['*', f'_row_id >> {RANGE_BITS} AS {RANGE_ID}'], self.with_row_ids())})"

    @cached_property
    def _hashed(self) -> str:
        # hash() follows a default collation as it does a column's.
        collated = bool(self.tracking.collations) or self.session.inspector.has_default_collation()
        return row_hash(((c.name, c.type) for c in self.columns), collated)

    @property
    def _wants_image_from_start(self) -> bool:
        return wants_image(self.consumers, self.tracking.rows)

    @property
    def _without_image(self) -> Unknown:
        return Unknown(f"rows of {self.source} were updated or deleted, and it had no before-image")

    @property
    def _too_large(self) -> Unknown:
        return Unknown(f"a large share of {self.source} changed", bulk=True)

    def _is_still_unchanged(self) -> bool:
        """One checksum of the whole table takes two thirds of the time of one for each range."""
        tests = [
            f"sum({self._hashed}) IS NOT DISTINCT FROM ({select(['sum(checksum)'], self.internal('checksums'))})",
            f"coalesce(max(_row_id), -1) = {self.memo.last_row_id}",
        ]
        purpose = f"Check by one checksum whether {self.source} holds the same rows as before."
        return all(self.script.row(select(tests, self._rows), purpose) or ())

    def _changed_ranges(self) -> Ranges:
        script, stored = self.script, self.internal("checksums")
        with self.session.trace.purpose(f"Find the large blocks of {self.source} that hold other rows than before."):
            spans = stream_checksums.suspect_spans(script, self._rows, self._hashed, stored, self.memo.last_row_id)
        query = checksums(self._rows, self._hashed, within(spans))
        fresh = script.gather("checksums", query, f"Compute a checksum for each range of the rows of {self.source}.")
        return stream_checksums.unequal(script, fresh, stored, spans)

    def _new_rows(self, columns: Columns) -> str:
        return select([*columns, f"1 AS {SIGN}"], self._rows, f"_row_id > {self.memo.last_row_id}")

    def _take_checksums(self) -> None:
        stored = self.internal("checksums")
        self.session.execute(f"CREATE OR REPLACE TABLE {stored} AS {checksums(self._rows, self._hashed)}")
        self._note_end()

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

    def _renew_image(self) -> None:
        """The checksums must describe the image, and have not followed rows that only moved within their block."""
        self._take_checksums()
        self._take_image()

    def _appended(self, new_rows: str) -> SourceDelta:
        new = self.script.table("appended", new_rows, f"Read the rows appended to {self.source}.")
        if self.memo.has_image:
            insert = f"INSERT INTO {self.internal('image')} SELECT * EXCLUDE ({SIGN}) FROM {new.name}"
            self.script.write(insert, purpose="Add them to the before-image.")
        return SourceDelta(self.stored(new.name), new.rows, inserts_only=True)

    def _compared(self, changed: Ranges, new_rows: str, last_row_id: int, most: float) -> Change:
        script, dialect, image = self.script, self.session.dialect, self.internal("image")
        placed = (*self.columns, _RANGE)
        if differing := self._difference(changed, placed, last_row_id, bulk_limit(self.tracking.rows)):
            purpose = "Collect the differing and the appended rows, to bring the before-image up to date."
            moved = script.table("image changes", union_all([select(["*"], differing), new_rows]), purpose)
            keys = (RANGE_ID,) if changed.rows <= _MOST_NETTED_ROWS else ()
            script.hints[image] = TableHints(self.tracking.rows, order=(RANGE_ID,), keys=keys)
            dialect.apply(script, image, {c.name: c for c in placed}, Delta(moved.name, rows=moved.rows), collated=True)
            return netted_table(script, moved, layout_of(self.tracking.columns))
        # Many rows left their places, but a reload or a vacuum may only have moved them.
        if not (differing := dialect.difference(script, self._rows, image, self.columns, most)):
            return self._bulk()
        change = self.netted(differing)
        self._renew_image()
        return change

    def _difference(self, changed: Ranges, columns: Columns, last_row_id: int, most: float) -> str | None:
        """Signed rows, between those ranges of the source and of its image. None if over `most` differ."""
        script, dialect = self.script, self.session.dialect
        with self.session.trace.purpose("Find the runs of row ids that cover the changed ranges."):
            spans = changed.spans(script)
        old_rows = f"_row_id <= {last_row_id} AND ({within(spans)}) AND {changed.condition}"
        now = script.view("rows after", select(columns, self._rows, old_rows))
        before = script.view("rows before", select(columns, self.internal("image"), changed.condition))
        if changed.rows <= _MOST_NETTED_ROWS:
            signed = union_all(select(["*", f"{sign} AS {SIGN}"], rows) for rows, sign in ((now, 1), (before, -1)))
            query = dialect.net_of_many(script.view("after minus before", signed), columns, collated=True)
            net = script.table("differing rows", query, f"Compare those ranges of {self.source} with its before-image.")
            return net.name if net.rows <= most else None
        if changed.rows <= sum(map(len, spans)) / 2:
            # The comparison reads them several times. Ranges that lie scattered take a long scan each time.
            now = script.gather("rows after", select(["*"], now), f"Read those ranges from {self.source}.")
            before = script.gather("rows before", select(["*"], before), "Read them from its before-image.")
        return dialect.difference(script, now, before, columns, most)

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
        return self._too_large
