"""A checksum for each short range of a table's row ids. Comparing two sets of them shows where the table changed."""

from __future__ import annotations

from dataclasses import dataclass

from dynamic_tables.engines.duckdb.pruning import ROW_GROUP_ROWS
from dynamic_tables.rules.script import Script, select, union_all

RANGE_BITS = 8
RANGE_ID = "_range_id"
_RANGES_PER_ROW_GROUP = ROW_GROUP_ROWS >> RANGE_BITS
_MOST_SPANS = 32


@dataclass(frozen=True)
class Ranges:
    """A table of range ids."""

    name: str
    count: int

    @property
    def rows(self) -> int:
        """At most."""
        return self.count << RANGE_BITS

    @property
    def condition(self) -> str:
        return f"{RANGE_ID} IN (SELECT {RANGE_ID} FROM {self.name})"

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


def unequal(script: Script, fresh: str, stored: str) -> Ranges:
    both = f"{fresh} AS fresh FULL JOIN {stored} AS stored USING ({RANGE_ID})"
    query = select([RANGE_ID], both, "fresh.checksum IS DISTINCT FROM stored.checksum")
    table = script.table("changed ranges", query, "Find the ranges whose checksum changed.")
    return Ranges(table.name, table.rows)


def update(script: Script, stored: str, fresh: str, changed: Ranges, appended: str, last_row_id: int) -> None:
    """Stores the checksums of the changed ranges, and adds those of the rows after `last_row_id`."""
    stale = f"{changed.condition} OR {RANGE_ID} = {last_row_id >> RANGE_BITS}"
    parts = script.view("checksums", union_all([select(["*"], fresh, stale), appended]))
    script.write(f"DELETE FROM {stored} WHERE {stale}", purpose="Delete the old checksums of the changed ranges.")
    script.write(f"INSERT INTO {stored} {script.complete(checksums(parts, 'checksum'))}", purpose="Store the new ones.")
