"""The catalog's tables in a DuckDB database."""

from __future__ import annotations

import json
import random
import uuid
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dynamic_tables.catalog.catalog import Edits
from dynamic_tables.catalog.codec import DEFINITION, PROGRESS, REFRESH, TRACKING
from dynamic_tables.catalog.records import Entry, Record
from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.duckdb.migrations import MIGRATIONS, OLDEST_READABLE
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.errors import DynamicTableError, EngineError
from dynamic_tables.names import TableName, literal, quote
from dynamic_tables.results import RefreshResult
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

EntryCache = dict[str, Entry]
"""Decoded definitions and plans by revision, which outlive a session."""

HISTORY_PER_TABLE = 500
_PRUNE_CHANCE = 1 / 25
_UPDATED = {"progress": ("data_time", "progress"), "sources": ("tracking",)}
_REFRESH_KEYS = [key.name for key in REFRESH.keys.values()]
_REFRESH_COLUMNS = listed("label" if key == "table" else key for key in _REFRESH_KEYS)
_EVERYTHING = """
SELECT version,
    (SELECT list(row(id, revision, data_time, progress)) FROM {}.definitions JOIN {}.progress USING (id)),
    (SELECT list(tracking) FROM {}.sources)
FROM {}.format
"""


class DuckDBCatalogStore:
    def __init__(self, session: DuckDBSession, entries: EntryCache) -> None:
        self._session = session
        self._entries = entries
        self._schema = f"{quote(session.database)}.{INTERNAL_SCHEMA}"
        self._version = 0

    def load(self) -> tuple[list[Record], list[Tracking]]:
        found = self._read_at_once() if self._entries else None
        if not found or found[0] != len(MIGRATIONS):
            self._version = self._stored_version()
            if not self._version:
                return [], []
            if self._version < OLDEST_READABLE:
                self.prepare()
            (found,) = self._fetch(_EVERYTHING)
        self._version, tables, sources = found
        entries = self._entries_for([revision for _, revision, _, _ in tables or ()])
        records = [
            Record(table_id, entries[revision], PROGRESS.loads(progress), data_time)
            for table_id, revision, data_time, progress in sorted(tables or ())
        ]
        return records, [TRACKING.loads(text) for text in sources or ()]

    def prepare(self) -> None:
        for version in range(self._version + 1, len(MIGRATIONS) + 1):
            self._session.execute(MIGRATIONS[version - 1].format(schema=self._schema, token=uuid.uuid4()))
            self._session.execute(f"UPDATE {self._schema}.format SET version = {version}")
            self._version = version

    def save(self, edits: Edits) -> None:
        self._replace("definitions", [_definition_row(record) for record in edits.entries], edits.removed_tables)
        self._replace(
            "progress",
            [(r.id, r.data_time, PROGRESS.dumps(r.progress)) for r in edits.progress],
            edits.removed_tables,
        )
        self._replace(
            "sources", [(source.id, TRACKING.dumps(source)) for source in edits.sources], edits.removed_sources
        )
        by_time = defaultdict(list)
        for record in edits.data_times:
            by_time[record.data_time].append(record.id)
        for time, ids in by_time.items():
            listed_ids = listed(map(literal, ids))
            self._session.execute(
                f"UPDATE {self._schema}.progress SET data_time = {_value(time)} WHERE id IN ({listed_ids})"
            )
        self._delete("refreshes", edits.removed_tables)
        refreshes = [(record.id, *REFRESH.encode(result).values()) for record, result in edits.history]
        self._insert(f"refreshes (id, {_REFRESH_COLUMNS})", refreshes)
        if edits.history and random.random() < _PRUNE_CHANCE:
            self._prune_history()

    def history(self, ids: list[str], limit: int, of_each: int) -> list[RefreshResult]:
        if not ids:
            return []
        newest = f"row_number() OVER (PARTITION BY id ORDER BY started_at DESC) <= {int(of_each)}"
        wanted = (
            f"WHERE id IN ({listed(map(literal, ids))}) QUALIFY {newest} ORDER BY started_at DESC LIMIT {int(limit)}"
        )
        rows = self._fetch(f"SELECT {_REFRESH_COLUMNS} FROM {{}}.refreshes {wanted}")
        return [REFRESH.decode(dict(zip(_REFRESH_KEYS, row, strict=True))) for row in rows]

    def state_bytes(self) -> dict[str, int]:
        return dict(self._fetch("SELECT id, state_bytes FROM {}.status")) if self._version else {}

    def _read_at_once(self) -> tuple[Any, ...] | None:
        """Saves the checks on a catalog that was read before, and most likely has not been dropped or upgraded."""
        try:
            return self._fetch(_EVERYTHING)[0]
        except EngineError:
            return None

    def _stored_version(self) -> int:
        where = f"database_name = {literal(self._session.database)} AND schema_name = '{INTERNAL_SCHEMA}'"
        if not self._session.fetch(f"SELECT 1 FROM duckdb_schemas() WHERE {where}"):
            return 0
        ((version,),) = self._fetch("SELECT version FROM {}.format")
        if version > len(MIGRATIONS):
            raise DynamicTableError(
                f"The dynamic tables in {self._session.database} have catalog format {version}, and this release "
                f"reads formats up to {len(MIGRATIONS)}. Upgrade dbt-dynamic-tables."
            )
        return version

    def _entries_for(self, revisions: list[str]) -> EntryCache:
        entries = {revision: entry for revision in revisions if (entry := self._entries.get(revision))}
        if missing := listed(literal(revision) for revision in revisions if revision not in entries):
            columns = "revision, schema_name, table_name, definition, plan"
            query = f"SELECT {columns} FROM {{}}.definitions WHERE revision IN ({missing})"
            for revision, schema, table, definition, plan in self._fetch(query):
                name = TableName(self._session.database, schema, table)
                entries[revision] = Entry(name, DEFINITION.loads(definition), plan)
        for revision in set(self._entries) - set(entries):
            self._entries.pop(revision, None)
        self._entries.update(entries)
        return entries

    def _prune_history(self) -> None:
        place = "row_number() OVER (PARTITION BY id ORDER BY started_at DESC)"
        table = f"{self._schema}.refreshes"
        self._session.execute(
            f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} QUALIFY {place} > {HISTORY_PER_TABLE})"
        )

    def _replace(self, table: str, rows: Sequence[tuple[Any, ...]], removed: list[str]) -> None:
        self._delete(table, removed)
        values = listed(f"{column} = cells[{place}]" for place, column in enumerate(_UPDATED.get(table, ()), 2))
        update = f"UPDATE {self._schema}.{table} SET {values} FROM {_cells(rows)} WHERE id = cells[1]"
        if rows and (not values or self._session.execute(update) < len(rows)):
            self._delete(table, [row[0] for row in rows])
            self._insert(table, rows)

    def _delete(self, table: str, ids: list[str]) -> None:
        if ids:
            self._session.execute(f"DELETE FROM {self._schema}.{table} WHERE id IN ({listed(map(literal, ids))})")

    def _insert(self, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
        if rows:
            cells = listed(f"cells[{place}]" for place in range(1, len(rows[0]) + 1))
            self._session.execute(f"INSERT INTO {self._schema}.{table} SELECT {cells} FROM {_cells(rows)}")

    def _fetch(self, template: str) -> list[tuple[Any, ...]]:
        return self._session.fetch(template.replace("{}", self._schema))


def _cells(rows: Sequence[tuple[Any, ...]]) -> str:
    """A FROM item with a list of texts for each row. One JSON text parses far faster than as many literals."""
    texts = json.dumps([[None if cell is None else str(cell) for cell in row] for row in rows])
    return f"""(SELECT unnest(from_json({literal(texts)}, '[["VARCHAR"]]')) AS cells)"""


def _value(number: float | None) -> str:
    return "NULL" if number is None else repr(number)


def _definition_row(record: Record) -> tuple[Any, ...]:
    entry, name = record.entry, record.name
    lag = entry.definition.config.target_lag
    return (
        record.id,
        name.schema,
        name.name,
        str(name),
        entry.revision,
        lag,
        entry.definition_json,
        entry.plan_json,
    )
