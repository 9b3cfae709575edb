"""A dynamic table's refresh leaves its change in a scratch table, which is kept until every consumer has read it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass

from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.trino.snapshots import History
from dynamic_tables.engines.trino.types import is_zoned
from dynamic_tables.names import quote
from dynamic_tables.rules.changes import SIGN, SourceDelta, SourceRows
from dynamic_tables.rules.script import select, union_all

_MOST_KEPT = 20


@dataclass(frozen=True)
class Handover:
    """The change from one snapshot to another."""

    number: int
    old: int
    new: int
    relation: str
    columns: dict[str, str]
    count: int
    inserts_only: bool


def handovers(table: Record) -> list[Handover]:
    return [Handover(**stored) for stored in table.progress.storage.get("handovers", [])]


def last_number(table: Record) -> int:
    return table.progress.storage.get("handed_over", 0)


def hand_over(table: Record, old: int, change: SourceDelta) -> None:
    storage, rows = table.progress.storage, change.rows
    storage["handed_over"] = number = last_number(table) + 1
    new = Handover(
        number, old, storage["snapshot"], rows.relation, dict(rows.columns or {}), change.count, change.inserts_only
    )
    storage["handovers"] = [*storage.get("handovers", []), asdict(new)][-_MOST_KEPT:]


def forget_up_to(table: Record, number: int) -> None:
    if stored := table.progress.storage.get("handovers"):
        table.progress.storage["handovers"] = [handover for handover in stored if handover["number"] > number]


def between(table: Record, old: int, new: int, history: Callable[[], History]) -> list[Handover] | None:
    """Those that lead from one snapshot to the other. None if a step is missing."""
    by_end = {handover.new: handover for handover in handovers(table)}
    path, place = [], new
    while place != old:
        if handover := by_end.pop(place, None):
            path.append(handover)
            place = handover.old
        elif (snapshot := history().snapshots.get(place)) and snapshot.keeps_rows and snapshot.parent:
            place = snapshot.parent
        else:
            return None
    return path


def combined(path: Sequence[Handover], columns: Mapping[str, str]) -> SourceDelta | None:
    if not path:
        return None
    # The table has lost the zones that its change still has.
    in_utc = {name: " AT TIME ZONE 'UTC'" * is_zoned(type_) for name, type_ in columns.items()}
    arms = (
        select([*(f"{step.columns[name]}{in_utc[name]} AS {quote(name)}" for name in columns), SIGN], step.relation)
        for step in path
    )
    rows = SourceRows(f"({union_all(arms)}) AS handed_over")
    return SourceDelta(rows, sum(step.count for step in path), all(step.inserts_only for step in path))
