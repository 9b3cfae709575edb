"""A dynamic table's physical form on DuckDB: its tiers, its order, its indexes, and compaction."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from dynamic_tables.catalog.codec import layout_digest
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.duckdb.annotations import INDEX_PREFIX
from dynamic_tables.engines.duckdb.cold import ColdTier, hot_name
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.engines.table_store import TableStore
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName, literal, quote, quoted_list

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
        return self._storage.layout not in (None, layout_digest(self._config))

    def overwrite(self, query: str, order: Sequence[str], keep_definition: bool) -> int:
        is_tiered = bool(self._config.cold_after)
        name = hot_name(self.record) if is_tiered else self.record.name
        if is_tiered != self._cold.exists:
            self.session.drop_table(self.record.name)
        rows = self._fill(name, query, order, keep_definition and is_tiered == self._cold.exists)
        if is_tiered:
            self.session.create_schema(self.record.name)
            self._cold.forget_files()
        elif self._cold.exists:
            self._cold.remove()
        self._storage.layout, self._storage.deleted_rows = layout_digest(self._config), 0
        return rows

    def count_rows(self) -> int:
        return super().count_rows() + sum(file.rows for file in self._cold.files)

    def rows_as_found(self) -> int:
        return self.count_rows() if self._cold.exists else self.session.row_counts.take(self.record.name)

    def missing_files(self) -> list[str]:
        return [file.path for file in self._cold.files if not os.path.exists(file.path)]

    def make_writable(self, condition: str) -> None:
        self._cold.warm(condition)

    def maintain(self, order: Sequence[str], deleted: int | None, shrank: bool) -> None:
        storage = self._storage
        if self.needs_layout:
            self.overwrite(self._copy_of(self.record.name.sql), order, keep_definition=True)
        if self._cold.exists:
            self._cold.cool()
        if deleted is not None:
            storage.deleted_rows += deleted
            storage.refreshes_since_compaction += 1
        is_churned = storage.deleted_rows > max(self.record.progress.rows, _LEAST_CHURN)
        if is_churned:
            self._fill(self._stored_name, self._copy_of(self.table), order, keep_definition=True)
            storage.deleted_rows = 0
        if is_churned or shrank or storage.refreshes_since_compaction >= _REFRESHES_BETWEEN_CHECKS:
            self._compact_state()
            storage.refreshes_since_compaction = 0

    def dismantle(self, keep_rows: bool) -> None:
        if not self._cold.exists:
            return
        if keep_rows and self.session.inspector.is_tiered(self.record.name):
            rows = self._copy_of(self.record.name.sql)
            self.session.drop_table(self.record.name)
            self.session.replace_table(self.record.name, rows, None, keep_definition=False)
        self._cold.remove()

    @property
    def _stored_name(self) -> TableName:
        return hot_name(self.record) if self._cold.exists else self.record.name

    def _fill(self, name: TableName, query: str, order: Sequence[str], keep_definition: bool) -> int:
        if order:
            query = f"SELECT * FROM (\n{query}\n) AS unsorted ORDER BY {quoted_list(order)}"
        rows = self.session.replace_table(name, query, self.record.definition.columns_ddl, keep_definition)
        for number, index in enumerate(self._config.indexes, 1):
            index_name = quote(f"{INDEX_PREFIX}{self.record.id}_{number}")
            unique = "UNIQUE " * index.unique
            if unique:
                self._check_unique(name, index.columns)
            self.session.execute(f"CREATE {unique}INDEX {index_name} ON {name.sql} ({quoted_list(index.columns)})")
        return rows

    def _check_unique(self, name: TableName, columns: Sequence[str]) -> None:
        """On a new table the index itself would object only at the commit, and fail every table of the round."""
        keys, filled = quoted_list(columns), " AND ".join(f"{quote(column)} IS NOT NULL" for column in columns)
        repeated = f"FROM {name.sql} WHERE {filled} GROUP BY {keys} HAVING count(*) > 1 LIMIT 1"
        for (key,) in self.session.fetch(f"SELECT CAST(row({keys}) AS VARCHAR) {repeated}"):
            raise DynamicTableError(f"its unique index on {keys} would hold {key} twice. Fix the data, or the index.")

    def _copy_of(self, table: str) -> str:
        name, statement = self.session.scratch(f"copy_{next(self.session.step_numbers)}", f"SELECT * FROM {table}")
        self.session.execute(statement)
        return f"SELECT * FROM {name}"

    def _compact_state(self) -> None:
        """Deleted rows keep their space, and slow scans, until a table is written afresh."""
        session = self.session
        prefixes = [
            f"state_{self.record.id}_",
            *(f"source_{source}_capture_image" for source in self.record.progress.cursors),
        ]
        mine = " OR ".join(f"starts_with(table_name, {literal(prefix)})" for prefix in prefixes)
        where = f"database_name = {literal(session.database)} AND schema_name = '{INTERNAL_SCHEMA}' AND ({mine})"
        for name, slots in session.fetch(f"SELECT table_name, estimated_size FROM duckdb_tables() WHERE {where}"):
            table = session.internal(name)
            if session.fetch(f"SELECT count(*) * 2 < {slots} FROM {table}")[0][0]:
                session.execute(f"CREATE OR REPLACE TABLE {table} AS SELECT * FROM {table}")
