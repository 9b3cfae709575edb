"""What Iceberg's metadata tables say about a table's versions."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dynamic_tables.engines.trino.client import Client
from dynamic_tables.names import TableName, literal
from dynamic_tables.rules.script import union_all


@dataclass(frozen=True)
class Snapshot:
    id: int
    parent: int | None
    operation: str
    summary: Mapping[str, str]

    @property
    def query_id(self) -> str | None:
        return self.summary.get("trino_query_id")

    @property
    def keeps_rows(self) -> bool:
        """As `optimize` does."""
        return self.operation == "replace"

    @property
    def stored_rows(self) -> int:
        """Including those that a delete file hides."""
        return self._count("total-records")

    @property
    def most_rows_hidden(self) -> float:
        """An upper bound on the rows that its new delete files remove."""
        positions = self._count("added-position-deletes")
        if not self.summary.get("total-records") or self._count("added-equality-deletes"):
            return math.inf
        return positions or (math.inf if self._count("added-delete-files") else 0)

    def _count(self, key: str) -> int:
        return int(self.summary.get(key, 0))


@dataclass(frozen=True)
class History:
    head: int | None
    snapshots: Mapping[int, Snapshot]

    def since(self, earlier: int | None, head: int | None = None) -> list[Snapshot] | None:
        """The commits after `earlier`, newest first. None if it is no ancestor, or if one of them has expired."""
        path, place = [], head or self.head
        while place != earlier:
            if place is None or place not in self.snapshots:
                return None
            path.append(self.snapshots[place])
            place = path[-1].parent
        return path

    def same_rows(self, earlier: int | None, head: int | None = None) -> bool:
        path = self.since(earlier, head)
        return path is not None and all(snapshot.keeps_rows for snapshot in path)

    def is_overtaken(self, query_id: str, earlier: int | None) -> bool:
        """Whether another writer committed between that snapshot and the query's own. Trino 471 and later let it."""
        made = self.made_by(query_id)
        between = self.since(earlier, made) if made and earlier else None
        return any(snapshot.query_id != query_id and not snapshot.keeps_rows for snapshot in between or ())

    def made_by(self, query_id: str) -> int | None:
        """The snapshot that a query left. One statement can commit several."""
        made = [snapshot for snapshot in self.snapshots.values() if snapshot.query_id == query_id]
        return next((s.id for s in made if all(other.parent != s.id for other in made)), None)


def metadata(table: TableName, kind: str) -> str:
    return TableName(table.database, table.schema, f"{table.name}${kind}").sql


def head_query(table: TableName) -> str:
    """After a rollback, the newest snapshot is not the current one."""
    return f"SELECT snapshot_id FROM {metadata(table, 'refs')} WHERE name = 'main'"


def as_of(table: TableName, snapshot: int) -> str:
    return f"{table.sql} FOR VERSION AS OF {snapshot}"


def heads(client: Client, tables: Sequence[TableName]) -> dict[TableName, int | None]:
    arms = (f"SELECT {place}, snapshot_id FROM ({head_query(table)})" for place, table in enumerate(tables))
    found = dict(client.fetch(union_all(arms)))
    return {table: found.get(place) for place, table in enumerate(tables)}


def histories(client: Client, tables: Sequence[TableName]) -> dict[TableName, History]:
    arms = []
    for place, table in enumerate(tables):
        arms.append(f"SELECT {place}, snapshot_id, NULL, NULL, NULL FROM ({head_query(table)})")
        arms.append(f"SELECT {place}, snapshot_id, parent_id, operation, summary FROM {metadata(table, 'snapshots')}")
    rows = client.fetch(union_all(arms))
    found = {}
    for place, table in enumerate(tables):
        own = [
            Snapshot(id_, parent, operation, summary or {})
            for at, id_, parent, operation, summary in rows
            if at == place
        ]
        head = next((snapshot.id for snapshot in own if not snapshot.operation), None)
        found[table] = History(head, {snapshot.id: snapshot for snapshot in own if snapshot.operation})
    return found


def field_ids(client: Client, table: TableName, snapshot: int) -> set[int]:
    """Iceberg's numbers for the columns, now and at that snapshot. Trino shows them nowhere but in a plan."""
    both = union_all(f"SELECT * FROM {version}" for version in (table.sql, as_of(table, snapshot)))
    with client.using(None, {f"{table.database}.statistics_enabled": False}):  # They take reading every manifest.
        plan = client.fetch(f"EXPLAIN {both}")[0][0]
    return {int(number) for number in re.findall(r" := (\d+):", plan)}


def roll_back(client: Client, table: TableName, snapshot: int) -> None:
    procedure = TableName(table.database, "system", "rollback_to_snapshot").sql
    client.run(f"CALL {procedure}({literal(table.schema)}, {literal(table.name)}, {snapshot})")
