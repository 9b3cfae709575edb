"""A dynamic table's physical form on DuckDB: its tiers, its order, its indexes, and compaction."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from dynamic_tables.catalog.codec import layout_digest
from dynamic_tables.catalog.progress import ColdFile
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.duckdb.annotations import INDEX_PREFIX, check_unique, keeping_comments, keeping_indexes
from dynamic_tables.engines.duckdb.cold import UNENCRYPTED, ColdTier, hot_name
from dynamic_tables.engines.duckdb.hashing import row_hash
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.engines.table_store import TableStore
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, literal, quote, quoted_list
from dynamic_tables.rules.script import Script

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

_LEAST_CHURN = 20_000
_REFRESHES_BETWEEN_CHECKS = 200


class DuckDBTableStore(TableStore):
    session: DuckDBSession

    def __init__(self, session: DuckDBSession, record: Record) -> None:
        super().__init__(session, record)
        self._config, self._storage = record.definition.config, record.progress.storage
        self._cold = ColdTier(session, record)

    @property
    def table(self) -> str:
        return self._stored_name.sql

    @property
    def needs_layout(self) -> bool:
        storage = self._storage
        has_moved = self._cold.exists and storage.cold_location != storage.wanted_cold_location
        return has_moved or storage.layout not in (None, layout_digest(self._config))

    def check_config(self) -> None:
        if self._config.cold_after and self.session.is_encrypted:
            raise ConfigError(UNENCRYPTED)

    def overwrite(self, query: str, order: Sequence[str], keep_definition: bool) -> int:
        session, name, is_tiered = self.session, self.record.name, bool(self._config.cold_after)
        changes_kind = is_tiered != self._cold.exists or is_tiered != session.inspector.is_tiered(name)
        is_annotated = self.record.progress.filled and session.inspector.is_annotated(name)
        with ExitStack() as kept:
            if is_annotated:
                kept.enter_context(keeping_comments(session, name))
            if changes_kind and (is_tiered or self._cold.exists):
                session.drop_table(name)
            rows = self._fill(
                hot_name(self.record) if is_tiered else name, query, order, keep_definition and not changes_kind
            )
            if is_tiered:
                session.create_schema(name)
                self._cold.start_afresh()
            elif self._cold.exists:
                self._cold.remove()
        self._storage.layout, self._storage.deleted_rows = layout_digest(self._config), 0
        return rows

    def found_rows(self) -> str | None:
        if not self._cold.exists:
            return super().found_rows()
        return (rows := self._cold.rows()) and f"({rows}) AS tiers"

    def remember_kept_rows(self, relation: str | None) -> None:
        """By their hashes, so that a backfill can tell how many are left."""
        if relation:
            hashes = f"SELECT {self._row_hash} AS hash FROM {relation}"
            self._storage.kept_rows = self.session.execute(f"CREATE OR REPLACE TABLE {self._kept} AS {hashes}")
        elif self._storage.kept_rows:
            self.session.execute(f"DROP TABLE IF EXISTS {self._kept}")
            self._storage.kept_rows = 0

    def forget_kept_rows(self, condition: str) -> None:
        if self._storage.kept_rows:
            hashes = f"SELECT {self._row_hash} FROM {self.table} WHERE {condition}"
            self._storage.kept_rows -= self.session.execute(f"DELETE FROM {self._kept} WHERE hash IN ({hashes})")
            if not self._storage.kept_rows:
                self.session.execute(f"DROP TABLE {self._kept}")

    def count_rows(self) -> int:
        return super().count_rows() + sum(file.rows for file in self._cold.files)

    def rows_as_found(self) -> int:
        return self.count_rows() if self._cold.exists else self.session.row_counts.take(self.record.name)

    def missing_files(self) -> list[ColdFile]:
        return self._cold.missing_files()

    def forget_files(self, files: list[ColdFile]) -> None:
        self._cold.forget(files)
        if self._storage.kept_rows and (rows := self.found_rows()):
            hashes = f"SELECT {self._row_hash} FROM {rows}"
            self._storage.kept_rows -= self.session.execute(f"DELETE FROM {self._kept} WHERE hash NOT IN ({hashes})")

    def unlisted_files(self) -> list[Path]:
        return self._cold.unlisted_files()

    def make_writable(self, condition: str) -> None:
        self._cold.warm(condition)

    def maintain(self, order: Sequence[str], deleted: int | None, shrank: bool) -> None:
        storage = self._storage
        if self.needs_layout:
            self.overwrite(self._copy_of(self.found_rows() or self.table), order, keep_definition=True)
        if self._cold.exists:
            self._cold.cool()
        if deleted is not None:
            storage.deleted_rows += deleted
            storage.refreshes_since_compaction += 1
        is_churned = storage.deleted_rows > max(self.record.progress.rows, _LEAST_CHURN)
        if is_churned:
            with keeping_comments(self.session, self._stored_name):
                self._fill(self._stored_name, self._copy_of(self.table), order, keep_definition=True)
            storage.deleted_rows = 0
        if is_churned or shrank or storage.refreshes_since_compaction >= _REFRESHES_BETWEEN_CHECKS:
            self._compact_state()
            storage.refreshes_since_compaction = 0

    def dismantle(self, keep_rows: bool) -> None:
        self.remember_kept_rows(None)
        if not self._cold.exists:
            return
        inspector, name = self.session.inspector, self.record.name
        # Whatever else has the name by now has taken the table's place.
        if keep_rows and (inspector.is_tiered(name) or not inspector.find(name.key)) and (found := self.found_rows()):
            rows = self._copy_of(found)
            self.session.drop_table(self.record.name)
            self.session.replace_table(self.record.name, rows, None, keep_definition=False)
        self._cold.remove()

    @property
    def _kept(self) -> str:
        return self.session.internal(f"kept_{self.record.id}")

    @property
    def _row_hash(self) -> str:
        return row_hash((f"CAST({quote(name)} AS {type_})", type_) for name, type_ in self.record.progress.columns)

    @property
    def _stored_name(self) -> TableName:
        return hot_name(self.record) if self._cold.exists else self.record.name

    def _fill(self, name: TableName, query: str, order: Sequence[str], keep_definition: bool) -> int:
        if order:
            query = f"SELECT * FROM (\n{query}\n) AS unsorted ORDER BY {quoted_list(order)}"
        with ExitStack() as kept:
            if self.record.progress.filled and self.session.inspector.is_annotated(name):
                kept.enter_context(keeping_indexes(self.session, name))
            rows = self.session.replace_table(name, query, self.record.definition.columns_ddl, keep_definition)
        for number, index in enumerate(self._config.indexes, 1):
            index_name = quote(f"{INDEX_PREFIX}{self.record.id}_{number}")
            unique = "UNIQUE " * index.unique
            if unique:
                check_unique(
                    self.session, name, quoted_list(index.columns), f"its unique index on {quoted_list(index.columns)}"
                )
            self.session.execute(f"CREATE {unique}INDEX {index_name} ON {name.sql} ({quoted_list(index.columns)})")
        return rows

    def _copy_of(self, table: str) -> str:
        return f"SELECT * FROM {Script(self.session).gather('copy', f'SELECT * FROM {table}')}"

    def _compact_state(self) -> None:
        """Deleted rows keep their space, and slow scans, until a table is written afresh."""
        session = self.session
        sources = () if session.is_beside else self.record.progress.cursors
        prefixes = [f"state_{self.record.id}_", *(f"source_{source}_capture_image" for source in sources)]
        mine = " OR ".join(f"system.main.starts_with(table_name, {literal(prefix)})" for prefix in prefixes)
        where = f"database_name = {literal(session.database)} AND schema_name = '{INTERNAL_SCHEMA}' AND ({mine})"
        for name, slots in session.fetch(f"SELECT table_name, estimated_size FROM duckdb_tables() WHERE {where}"):
            table = session.internal(name)
            if session.fetch(f"SELECT count(*) * 2 < {slots} FROM {table}")[0][0]:
                session.execute(f"CREATE OR REPLACE TABLE {table} AS SELECT * FROM {table}")
