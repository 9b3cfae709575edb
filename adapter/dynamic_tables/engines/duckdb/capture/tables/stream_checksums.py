"""A checksum for each short range of a table's row ids. Comparing two sets of them shows where the table changed."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

from dynamic_tables.engines.duckdb.pruning import ROW_GROUP_ROWS
from dynamic_tables.rules.script import Script, select, union_all

RANGE_BITS = 8
RANGE_ID = "_range_id"
_FIRST_ROW_ID = f"({RANGE_ID} << {RANGE_BITS})"
_RANGES_PER_ROW_GROUP = ROW_GROUP_ROWS >> RANGE_BITS
_MOST_SPANS = 32
_LEAST_BLOCK_ROWS = 4 * ROW_GROUP_ROWS
_FEWEST_BLOCKS, _MOST_BLOCKS = 8, 32


@dataclass(frozen=True)
class Ranges:
    """A table of the ranges whose checksum changed, with what each gained."""

    name: str
    count: int
    fresh: str
    """A table of checksums as they are now, which has at least these ranges and the last."""

    @property
    def rows(self) -> int:
        """At most."""
        return self.count << RANGE_BITS

    @property
    def condition(self) -> str:
        return f"{RANGE_ID} IN (SELECT {RANGE_ID} FROM {self.name})"

    def only_moved(self, script: Script, appended: str) -> bool:
        """Whether the table holds the same rows as before, given the checksums of its new row ids."""
        gains = union_all([select(["gain"], self.name), select(["checksum"], appended)])
        purpose = "Check whether the changes to the checksums cancel, as they do if rows only moved."
        return script.row(select(["sum(gain)"], f"({gains})"), purpose) == (0,)

    def spans(self, script: Script) -> list[range]:
        """A few runs of row ids that cover them. Only such constants let a scan skip by row id."""
        ends = [f"min({RANGE_ID})", f"max({RANGE_ID})"]
        runs: list[list[int]] = []
        query = select(ends, self.name, group_by=[f"{RANGE_ID} // {_RANGES_PER_ROW_GROUP}"])
        for low, high in sorted(script.executor.fetch(query)):
            if runs and (low - runs[-1][1] <= _RANGES_PER_ROW_GROUP or len(runs) == _MOST_SPANS):
                runs[-1][1] = high
            else:
                runs.append([low, high])
        return [range(low << RANGE_BITS, (high + 1) << RANGE_BITS) for low, high in runs]


def checksums(rows: str, hashed: str, where: str = "") -> str:
    return select([RANGE_ID, f"sum({hashed}) AS checksum"], rows, where, [RANGE_ID])


def within(spans: list[range], row_id: str = "_row_id") -> str:
    return " OR ".join(f"{row_id} BETWEEN {span.start} AND {span.stop - 1}" for span in spans)


def suspect_spans(script: Script, rows: str, hashed: str, stored: str, last_row_id: int) -> list[range]:
    """The row ids whose ranges need checksums: all but the large blocks that hold the same rows as before.

    One checksum of a block takes two thirds of the time of one for each of its ranges.
    """
    end = last_row_id + 1
    size = max(_LEAST_BLOCK_ROWS, (end // _MOST_BLOCKS >> RANGE_BITS) + 1 << RANGE_BITS)
    blocks = [range(start, min(start + size, end)) for start in range(0, end, size)]
    if len(blocks) < _FEWEST_BLOCKS:
        return [range(end)]

    def unchanged(some: list[range]) -> set[range]:
        arms = []
        for block in some:
            before = select(["sum(checksum)"], stored, within([block], _FIRST_ROW_ID))
            arms.append(select([block.start, f"sum({hashed}) IS NOT DISTINCT FROM ({before})"], rows, within([block])))
        same = dict(script.executor.fetch(union_all(arms)))
        return {block for block in some if same[block.start]}

    # New rows join the last block's last range, so that is always read. A few others show if the rest is worth a try.
    tried = [blocks[len(blocks) * quarter // 4] for quarter in (1, 2, 3)]
    if not (same := unchanged(tried)):
        return [range(end)]
    same |= unchanged([block for block in blocks[:-1] if block not in tried])
    runs = (list(run) for is_same, run in groupby(blocks, same.__contains__) if not is_same)
    return [range(run[0].start, run[-1].stop) for run in runs]


def unequal(script: Script, fresh: str, stored: str, spans: list[range]) -> Ranges:
    """`fresh` has the ranges within those spans, the last of which ends where the table did."""
    suspect = f"{within(spans, _FIRST_ROW_ID)} OR {_FIRST_ROW_ID} >= {spans[-1].stop}"
    before = script.view("stored checksums", select(["*"], stored, suspect))
    both = f"{fresh} AS fresh FULL JOIN {before} AS stored USING ({RANGE_ID})"
    gain = "coalesce(fresh.checksum, 0) - coalesce(stored.checksum, 0) AS gain"
    query = select([RANGE_ID, gain], both, "fresh.checksum IS DISTINCT FROM stored.checksum")
    table = script.table("changed ranges", query, "Find the ranges whose checksum changed.")
    return Ranges(table.name, table.rows, fresh)


def update(script: Script, stored: str, changed: Ranges, appended: str, last_row_id: int) -> None:
    """Stores the checksums of the changed ranges, and adds those of the rows after `last_row_id`."""
    stale = f"{changed.condition} OR {RANGE_ID} = {last_row_id >> RANGE_BITS}"
    parts = script.view("checksums", union_all([select(["*"], changed.fresh, stale), select(["*"], appended)]))
    script.write(f"DELETE FROM {stored} WHERE {stale}", purpose="Delete the old checksums of the changed ranges.")
    script.write(f"INSERT INTO {stored} {script.complete(checksums(parts, 'checksum'))}", purpose="Store the new ones.")
