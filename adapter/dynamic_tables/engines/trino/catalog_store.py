"""The catalog on Trino: one Iceberg table that is only appended to, so that a save is one atomic INSERT.

Of the rows of one kind and table, that with the highest sequence counts. Those of the kind `refresh` are the history.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from dynamic_tables.catalog.catalog import Edits
from dynamic_tables.catalog.codec import DEFINITION, INTENT, PROGRESS, REFRESH
from dynamic_tables.catalog.progress import Intent
from dynamic_tables.catalog.records import Entry, Record
from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.trino import maintenance
from dynamic_tables.engines.trino.client import Missing, Rejected
from dynamic_tables.engines.trino.publication import states_of
from dynamic_tables.engines.trino.snapshots import metadata
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName, literal
from dynamic_tables.results import RefreshResult
from dynamic_tables.rules.script import union_all
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.engines.trino.session import TrinoSession

FORMAT = 1
_HISTORY_PER_TABLE = 500
_SAVES_BETWEEN_TIDYING = 20  # Each leaves a file, which every load opens.
_LONGEST_INSERT = 500_000  # Trino refuses a statement of over a million characters.

Row = tuple[str, str, Any]


class TrinoCatalogStore:
    def __init__(self, session: TrinoSession) -> None:
        self._session = session
        self._table = session.internal_name("journal")
        self._exists = False
        self._sequence = 0
        self._tidied_at = 0
        self._records: list[Record] = []
        self._saved_revisions: dict[str, str] = {}
        self.intents: dict[str, Intent] = {}
        """By table id."""

    def load(self) -> tuple[list[Record], list[Tracking]]:
        latest = f"SELECT kind, id, max_by(body, sequence), max(sequence) FROM {self._table.sql} GROUP BY kind, id"
        try:
            rows = self._session.fetch(latest)
        except Missing:
            return [], []
        self._exists = True
        self._sequence = max(sequence for *_, sequence in rows)
        self._tidied_at = next(sequence for kind, *_, sequence in rows if kind == "format")
        bodies = {(kind, id_): json.loads(body) for kind, id_, body, _ in rows}
        if (found := bodies["format", ""]) > FORMAT:
            raise DynamicTableError(
                f"The dynamic tables in {self._session.database} have catalog format {found}, and this release "
                f"reads formats up to {FORMAT}. Upgrade dbt-dynamic-tables."
            )
        self.intents = {id_: INTENT.decode(body) for (kind, id_), body in bodies.items() if kind == "intent" and body}
        entries = sorted((id_, body) for (kind, id_), body in bodies.items() if kind == "entry" and body)
        self._records = [self._record(id_, entry, bodies["progress", id_]) for id_, entry in entries]
        return self._records, []

    def prepare(self) -> None:
        if not self._exists:
            first = f"SELECT 'format' AS kind, '' AS id, BIGINT '0' AS sequence, '{FORMAT}' AS body"
            self._session.execute(f"CREATE TABLE IF NOT EXISTS {self._table.sql} AS {first}")
            self._exists = True

    def save(self, edits: Edits) -> None:
        entries = [r for r in edits.entries if self._saved_revisions.get(r.id) != r.entry.revision]
        changed = dict.fromkeys([*entries, *edits.progress, *edits.data_times])
        groups = [list(self._rows_of(record, record in entries)) for record in changed]
        groups += [
            [("entry", id_, None), ("progress", id_, None), ("intent", id_, None)] for id_ in edits.removed_tables
        ]
        groups += [[("refresh", record.id, REFRESH.encode(result))] for record, result in edits.history]
        self._append(groups)
        self._saved_revisions |= {record.id: record.entry.revision for record in entries}

    def intend(self, record: Record, intent: Intent) -> None:
        self._append([[("intent", record.id, INTENT.encode(intent))]])
        self.intents[record.id] = intent

    def history(self, ids: list[str], limit: int, of_each: int) -> list[RefreshResult]:
        if not ids or not self._exists:
            return []
        started = "CAST(json_extract_scalar(body, '$.started_at') AS DOUBLE)"
        rows = self._session.fetch(
            f"SELECT body FROM (SELECT body, row_number() OVER (PARTITION BY id ORDER BY {started} DESC) AS place "
            f"FROM {self._table.sql} WHERE kind = 'refresh' AND id IN ({listed(map(literal, ids))})) "
            f"WHERE place <= {int(of_each)} ORDER BY {started} DESC LIMIT {int(limit)}"
        )
        return [REFRESH.loads(body) for (body,) in rows]

    def state_bytes(self) -> dict[str, int]:
        arms = [
            f"SELECT {literal(record.id)} AS id, file_size_in_bytes AS size FROM {metadata(state.name, 'files')}"
            for record in self._records
            for state in states_of(self._session, record)
            if state.name.name in self._session.internal_tables()
        ]
        if arms:
            with suppress(Rejected):  # A report can do without sizes.
                return dict(self._session.fetch(f"SELECT id, sum(size) FROM ({union_all(arms)}) GROUP BY id"))
        return {}

    def tidy(self) -> None:
        """Now and then, rewrites the journal without the rows that no longer count."""
        if self._sequence - self._tidied_at < _SAVES_BETWEEN_TIDYING:
            return
        ranked = "*, row_number() OVER (PARTITION BY kind, id ORDER BY sequence DESC) AS place"
        self._session.lease.check()
        self._session.execute(
            f"CREATE OR REPLACE TABLE {self._table.sql} AS "
            f"SELECT kind, id, IF(kind = 'format', {self._sequence}, sequence) AS sequence, body "
            f"FROM (SELECT {ranked} FROM {self._table.sql}) "
            f"WHERE place <= IF(kind = 'refresh', {_HISTORY_PER_TABLE}, 1) AND body <> 'null'"
        )
        maintenance.expire(self._session, self._table)

    def _record(self, id_: str, entry: dict[str, Any], progress: dict[str, Any]) -> Record:
        name = TableName(self._session.database, entry["schema"], entry["table"])
        definition = DEFINITION.decode(entry["definition"])
        return Record(
            id_, Entry(name, definition, entry["plan"]), PROGRESS.decode(progress["progress"]), progress["data_time"]
        )

    def _rows_of(self, record: Record, with_entry: bool) -> Iterator[Row]:
        yield "progress", record.id, {"data_time": record.data_time, "progress": PROGRESS.encode(record.progress)}
        if with_entry:
            where = {"schema": record.name.schema, "table": record.name.name}
            yield (
                "entry",
                record.id,
                where | {"definition": DEFINITION.encode(record.definition), "plan": record.entry.plan_json},
            )

    def _append(self, groups: list[list[Row]]) -> None:
        """The rows of a group are written together. Groups share a statement as far as its length allows."""
        batches: list[list[str]] = []
        self._sequence += bool(groups)
        for group in groups:
            rows = [
                f"({literal(kind)}, {literal(id_)}, {self._sequence}, {literal(json.dumps(body))})"
                for kind, id_, body in group
            ]
            if not batches or sum(map(len, batches[-1] + rows)) > _LONGEST_INSERT:
                batches.append([])
            batches[-1] += rows
        for batch in batches:
            self._session.lease.check()
            self._session.execute(f"INSERT INTO {self._table.sql} VALUES {listed(batch)}")
