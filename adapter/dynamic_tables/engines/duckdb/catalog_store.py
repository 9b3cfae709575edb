"""The catalog's tables in a DuckDB database."""

from __future__ import annotations

import json
import random
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from dynamic_tables.catalog.catalog import Edits
from dynamic_tables.catalog.codec import DEFINITION, PROGRESS, REFRESH, TRACKING
from dynamic_tables.catalog.progress import Progress
from dynamic_tables.catalog.records import Entry, Record
from dynamic_tables.catalog.shapes import Shape
from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.engines.duckdb.migrations import MIGRATIONS, OLDEST_READABLE
from dynamic_tables.engines.duckdb.shadowing import ShadowingMacros
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.errors import DynamicTableError, EngineError
from dynamic_tables.names import TableName, literal, quote
from dynamic_tables.results import RefreshResult
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

T = TypeVar("T")
HISTORY_PER_TABLE = 500
_PRUNE_CHANCE = 1 / 25
_UPDATED = {"progress": ("data_time", "progress"), "sources": ("tracking",)}
_REFRESH_KEYS = [key.name for key in REFRESH.keys.values()]
_REFRESH_COLUMNS = listed("label" if key == "table" else key for key in _REFRESH_KEYS)
_EVERYTHING = """
SELECT 'format', NULL, NULL, version FROM {}.format
UNION ALL SELECT 'definitions', id, revision, NULL FROM {}.definitions
UNION ALL SELECT 'progress', id, progress, data_time FROM {}.progress
UNION ALL SELECT 'sources', id, tracking, NULL FROM {}.sources
"""
Contents = dict[str, dict[Any, tuple[Any, Any]]]
"""For each of the catalog's tables: a text and a number, by id."""


@dataclass
class Decoded:
    """What was last read of a database, which outlives a session. Records are by their stored text or revision."""

    entries: dict[str, Entry] = field(default_factory=dict)
    progresses: dict[str, Progress] = field(default_factory=dict)
    sources: dict[str, Tracking] = field(default_factory=dict)
    shadowing_macros: ShadowingMacros = field(default_factory=ShadowingMacros)


class DuckDBCatalogStore:
    def __init__(self, session: DuckDBSession, decoded: Decoded) -> None:
        self._session = session
        self._decoded = decoded
        self._schema = f"{quote(session.database)}.{INTERNAL_SCHEMA}"
        self._version = 0
        self._found: Contents = defaultdict(dict)

    def load(self) -> tuple[list[Record], list[Tracking]]:
        found = self._read_at_once() if self._decoded.entries else None
        if not found or _version_of(found) != len(MIGRATIONS):
            self._version = self._stored_version()
            if not self._version:
                return [], []
            if self._version < OLDEST_READABLE:
                self.prepare()
            found = self._read()
        self._version, self._found, decoded = _version_of(found), found, self._decoded
        revisions = {id_: revision for id_, (revision, _) in found["definitions"].items()}
        decoded.entries = entries = self._entries_for(list(revisions.values()))
        decoded.progresses = progresses = _decode(PROGRESS, found["progress"].values(), decoded.progresses)
        decoded.sources = sources = _decode(TRACKING, found["sources"].values(), decoded.sources)
        records = [
            Record(id_, entries[revisions[id_]], progresses[text], data_time)
            for id_, (text, data_time) in sorted(found["progress"].items())
            if id_ in revisions
        ]
        return records, list(sources.values())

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
        if edits.history and not self._session.is_beside and random.random() < _PRUNE_CHANCE:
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

    def _read(self) -> Contents:
        contents: Contents = defaultdict(dict)
        for table, id_, text, number in self._fetch(_EVERYTHING):
            contents[table][id_] = text, number
        return contents

    def _read_at_once(self) -> Contents | None:
        """Saves the checks on a catalog that was read before, and most likely has not been dropped or upgraded."""
        try:
            return self._read()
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

    def _entries_for(self, revisions: list[str]) -> dict[str, Entry]:
        entries = {revision: entry for revision in revisions if (entry := self._decoded.entries.get(revision))}
        if missing := listed(literal(revision) for revision in revisions if revision not in entries):
            columns = "revision, schema_name, table_name, definition, plan"
            query = f"SELECT {columns} FROM {{}}.definitions WHERE revision IN ({missing})"
            for revision, schema, table, definition, plan in self._fetch(query):
                name = TableName(self._session.database, schema, table)
                entries[revision] = Entry(name, DEFINITION.loads(definition), plan)
        return entries

    def _prune_history(self) -> None:
        place = "row_number() OVER (PARTITION BY id ORDER BY started_at DESC)"
        table = f"{self._schema}.refreshes"
        self._session.execute(
            f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} QUALIFY {place} > {HISTORY_PER_TABLE})"
        )

    def _replace(self, table: str, rows: Sequence[tuple[Any, ...]], removed: list[str]) -> None:
        stored = [row for row in rows if row[0] in self._found[table]]
        if stored and table in _UPDATED:
            self._update(table, stored)
            stored, rows = [], [row for row in rows if row[0] not in self._found[table]]
        self._delete(table, [*removed, *(row[0] for row in stored)])
        self._insert(table, rows)

    def _update(self, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
        (id_, *cells), source = _as_sql(rows)
        values = listed(f"{column} = {cell}" for column, cell in zip(_UPDATED[table], cells, strict=True))
        self._session.execute(f"UPDATE {self._schema}.{table} SET {values}{source} WHERE id = {id_}")

    def _delete(self, table: str, ids: list[str]) -> None:
        if ids:
            self._session.execute(f"DELETE FROM {self._schema}.{table} WHERE id IN ({listed(map(literal, ids))})")

    def _insert(self, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
        if rows:
            cells, source = _as_sql(rows)
            self._session.execute(f"INSERT INTO {self._schema}.{table} SELECT {listed(cells)}{source}")

    def _fetch(self, template: str) -> list[tuple[Any, ...]]:
        return self._session.fetch(template.replace("{}", self._schema))


def _version_of(contents: Contents) -> int:
    return int(contents["format"][None][1])


def _decode(shape: Shape[T], rows: Iterable[tuple[str, Any]], known: dict[str, T]) -> dict[str, T]:
    return {text: known.get(text) or shape.loads(text) for text, _ in rows}


def _as_sql(rows: Sequence[tuple[Any, ...]]) -> tuple[list[str], str]:
    """An expression for each column, and their FROM clause. One JSON text parses far faster than many literals."""
    texts = [[None if cell is None else str(cell) for cell in row] for row in rows]
    if len(rows) == 1:
        return ["NULL" if text is None else literal(text) for text in texts[0]], ""
    source = f""" FROM (SELECT unnest(system.main.from_json({literal(json.dumps(texts))}, '[["VARCHAR"]]')) AS cells)"""
    return [f"cells[{place}]" for place in range(1, len(rows[0]) + 1)], source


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
