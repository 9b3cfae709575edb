"""The rows that differ between two snapshots of an Iceberg table.

Data files never change, so only three kinds can hold a difference: those added, those removed, and those that lost
rows to a delete file. Trino lists only the current files, so we keep that list for each snapshot that a cursor names.
It does not say which files a delete file refers to. But the snapshots say how many rows were deleted, so files are
counted, the likeliest first, until that many have been found.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from dynamic_tables.engines.trino.snapshots import Snapshot, as_of, head_query, metadata
from dynamic_tables.names import TableName, literal, quote
from dynamic_tables.rules.changes import SIGN, SourceDelta, SourceRows
from dynamic_tables.rules.script import Script, select, union_all
from dynamic_tables.syntax.expressions import Column, listed

if TYPE_CHECKING:
    from dynamic_tables.engines.trino.session import TrinoSession

_MOST_PATHS = 1_000
"""That one statement names. Past this, whole snapshots are compared."""
_GROWTH = 4

Paths = Collection[str] | None
"""None stands for every file."""


def listing_name(source_id: str, snapshot: int) -> str:
    return f"files_{source_id}_{snapshot}".replace("-", "n")


class SnapshotDiff:
    def __init__(self, session: TrinoSession, table: TableName) -> None:
        self._session, self._table = session, table

    def keep_listing(self, snapshot: int) -> None:
        """Does nothing if the table has moved on. Refreshes from that snapshot then compare all of it."""
        name = self._listing(snapshot)
        if name.name in self._session.internal_tables():
            return
        all_files = metadata(self._table, "files")
        bounds = dict(self._session.inspector.describe(f"SELECT * FROM {all_files}")).get("lower_bounds", "")
        place = f"row_number() OVER (ORDER BY {listed([*_by_first_column(bounds), 'file_path'])}) AS place"
        is_current = f"content = 0 AND ({head_query(self._table)}) = {snapshot}"
        files = select(["file_path", "record_count", place], all_files, is_current)
        if self._session.execute(f"CREATE TABLE IF NOT EXISTS {name.sql} AS {files}"):
            self._session.internal_tables().add(name.name)
        else:
            self._session.execute(f"DROP TABLE {name.sql}")

    def has_listings(self, *snapshots: int) -> bool:
        return all(self._listing(snapshot).name in self._session.internal_tables() for snapshot in snapshots)

    def of_whole_snapshots(self, old: int, new: int, columns: Mapping[str, str]) -> SourceDelta | None:
        return self._netted([(new, None, 1), (old, None, -1)], columns)

    def of_changed_files(self, old: int, commits: Sequence[Snapshot], columns: Mapping[str, str]) -> SourceDelta | None:
        new = commits[0].id
        before, after = self._listing(old).sql, self._listing(new).sql
        moved = self._session.fetch(
            f"SELECT file_path, b.record_count FROM {before} AS a FULL JOIN {after} AS b USING (file_path) "
            f"WHERE a.place IS NULL OR b.place IS NULL LIMIT {_MOST_PATHS + 1}"
        )
        if len(moved) > _MOST_PATHS:
            return self.of_whole_snapshots(old, new, columns)
        added = {path: rows for path, rows in moved if rows is not None}
        removed = [path for path, rows in moved if rows is None]
        hidden = sum(commit.most_rows_hidden for commit in commits)
        if not hidden and not removed:
            relation = f"({select([*map(quote, columns), f'1 AS {SIGN}'], *self._files(new, added))}) AS appended"
            return SourceDelta(SourceRows(relation), sum(added.values()), inserts_only=True) if added else None
        if hidden and added:
            hidden -= sum(added.values()) - self._session.fetch(select(["count(*)"], *self._files(new, added)))[0][0]
        thinned = self._thinned(old, new, hidden)
        if len(thinned) > _MOST_PATHS:
            return self.of_whole_snapshots(old, new, columns)
        return self._netted([(new, [*added, *thinned], 1), (old, [*removed, *thinned], -1)], columns)

    def _thinned(self, old: int, new: int, hidden: float) -> list[str]:
        """The files of both snapshots that lost rows, which are at most `hidden` in all."""
        if hidden <= 0:
            return []
        likeliest = self._likeliest(old, new)
        thinned: list[str] = []
        # Each batch reaches several times as far as the one before.
        for _, batch in groupby(likeliest, key=lambda path: math.ceil(math.log(likeliest[path], _GROWTH))):
            lost = self._lost(old, new, list(batch))
            thinned += lost
            hidden -= sum(lost.values())
            if hidden <= 0:
                return thinned
        return list(self._lost(old, new, None)) if len(likeliest) > _MOST_PATHS else thinned

    def _likeliest(self, old: int, new: int) -> dict[str, int]:
        """The files of both snapshots, nearest first, with their distance from an end of the table or a new file.

        Deletes mostly take the oldest rows or the newest, and an update writes its rows again under the same keys.
        Distance goes by the rows in between, so that a few small files do not hide the large one behind them.
        """
        numbered = select(
            [
                "file_path",
                "b.place",
                "a.place IS NULL AS is_new",
                "a.record_count AS size",
                "sum(coalesce(a.record_count, 0)) OVER (ORDER BY b.place) AS kept",
                "sum(a.record_count) OVER () AS all_kept",
            ],
            f"{self._listing(old).sql} AS a RIGHT JOIN {self._listing(new).sql} AS b USING (file_path)",
        )
        below = "kept - size - max(IF(is_new, kept, 0)) OVER (ORDER BY place)"
        above = "min(IF(is_new, kept, all_kept)) OVER (ORDER BY place DESC) - kept"
        distance = f"1 + 2 * least({below}, {above}) / greatest(max(size) OVER (), 1) AS distance"
        measured = select(["file_path", "is_new", distance], f"({numbered})")
        files = select(["file_path", "distance"], f"({measured})", "NOT is_new")
        return dict(self._session.fetch(f"{files}\nORDER BY distance LIMIT {_MOST_PATHS + 1}"))

    def _lost(self, old: int, new: int, paths: Paths) -> dict[str, int]:
        sides = (
            select(['"$path" AS path', f"{sign} AS {SIGN}"], *self._files(at, paths))
            for at, sign in ((old, 1), (new, -1))
        )
        counts = select(["path", f"sum({SIGN})"], f"({union_all(sides)})", group_by=["path"])
        return dict(self._session.fetch(f"{counts}\nHAVING sum({SIGN}) > 0 LIMIT {_MOST_PATHS + 1}"))

    def _netted(self, sides: Sequence[tuple[int, Paths, int]], columns: Mapping[str, str]) -> SourceDelta | None:
        stored = {name: Column(f"c{place}", type_) for place, (name, type_) in enumerate(columns.items())}
        items = [f"{quote(name)} AS {column}" for name, column in stored.items()]
        script = Script(self._session)
        arms = (select([*items, f"{sign} AS {SIGN}"], *self._files(at, paths)) for at, paths, sign in sides)
        signed = script.view("after minus before", union_all(arms))
        net = script.table(
            f"{self._table.name} captured",
            self._session.dialect.net(signed, tuple(stored.values()), False),
            f"Net the rows of the files that {self._table} gained and lost.",
        )
        names = {name: column.name for name, column in stored.items()}
        return SourceDelta(SourceRows(net.name, names), net.rows) if net.rows else None

    def _files(self, snapshot: int, paths: Paths) -> tuple[str, str]:
        """A FROM item and its condition."""
        wanted = "" if paths is None else f'"$path" IN ({listed(map(literal, paths))})' if paths else "FALSE"
        return as_of(self._table, snapshot), wanted

    def _listing(self, snapshot: int) -> TableName:
        return self._session.internal_name(listing_name(self._table.identifier(self._session.database), snapshot))


def _by_first_column(bounds_type: str) -> list[str]:
    """Sort keys for files. That column is usually a key or a time, so files that are close in it change together."""
    if bounds_type.startswith("row("):  # From Trino 482 on.
        return ["lower_bounds[1]"]
    text = "element_at(lower_bounds, 1)"
    return [f"TRY_CAST({text} AS DOUBLE)", text] if bounds_type.startswith("MAP(") else []
