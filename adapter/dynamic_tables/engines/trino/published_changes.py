"""A dynamic table's refresh leaves its change in a scratch table, which is kept until every consumer has read it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from dynamic_tables.catalog.progress import PublishedChange
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.trino.snapshots import History
from dynamic_tables.engines.trino.types import is_zoned
from dynamic_tables.names import quote
from dynamic_tables.rules.changes import SIGN, SourceDelta, SourceRows
from dynamic_tables.rules.script import select, union_all

_MOST_KEPT = 20


def publish(table: Record, old: int, change: SourceDelta) -> None:
    storage, rows = table.progress.storage, change.rows
    assert storage.snapshot
    storage.last_published += 1
    columns = dict(rows.columns or {})
    new = PublishedChange(
        storage.last_published, old, storage.snapshot, rows.relation, columns, change.count, change.inserts_only
    )
    storage.published = [*storage.published, new][-_MOST_KEPT:]


def forget_up_to(table: Record, number: int) -> None:
    storage = table.progress.storage
    storage.published = [change for change in storage.published if change.number > number]


def between(table: Record, old: int, new: int, history: Callable[[], History]) -> list[PublishedChange] | None:
    """Those that lead from one snapshot to the other. None if a step is missing."""
    by_end = {change.new: change for change in table.progress.storage.published}
    path, place = [], new
    while place != old:
        if change := by_end.pop(place, None):
            path.append(change)
            place = change.old
        elif (snapshot := history().snapshots.get(place)) and snapshot.keeps_rows and snapshot.parent:
            place = snapshot.parent
        else:
            return None
    return path


def combined(path: Sequence[PublishedChange], columns: Mapping[str, str]) -> SourceDelta | None:
    if not path:
        return None
    # The table has lost the zones that its change still has.
    in_utc = {name: " AT TIME ZONE 'UTC'" * is_zoned(type_) for name, type_ in columns.items()}
    arms = (
        select([*(f"{step.columns[name]}{in_utc[name]} AS {quote(name)}" for name in columns), SIGN], step.relation)
        for step in path
    )
    rows = SourceRows(f"({union_all(arms)}) AS published")
    return SourceDelta(rows, sum(step.count for step in path), all(step.inserts_only for step in path))
