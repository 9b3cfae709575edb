"""dbt's reads of immediate tables. Each of its transactions first waits for all of them."""

from __future__ import annotations

import json
from collections.abc import Collection
from typing import Any

from dynamic_tables.engines.duckdb.client_cursor import ClientCursor
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName
from dynamic_tables.server.immediate.reach import read_by
from dynamic_tables.server.immediate.tables import Errors, ImmediateTables, first_error
from dynamic_tables.server.statement import statement_of


class OwnerReads:
    def __init__(self, tables: ImmediateTables, cursor: ClientCursor) -> None:
        self._tables, self._cursor = tables, cursor
        self._errors: Errors = {}

    def before(self, sql: str) -> None:
        if not self._cursor.in_transaction:
            wanted = self._tables.behind()
            if wanted and statement_of(sql).verb not in ("begin", "start"):
                wanted = self._read_by(sql, wanted)
            self._errors = self._tables.catch_up(wanted).result() if wanted else {}
        if self._errors and (error := first_error(self._read_by(sql, self._errors), self._errors)):
            raise DynamicTableError(error)

    def plan(self, sql: str) -> dict[str, Any]:
        return json.loads(self._cursor.raw.execute("SELECT json_serialize_plan($1::VARCHAR)", [sql]).fetchall()[0][0])

    def ask(self, sql: str) -> list[tuple[Any, ...]]:
        return self._cursor.raw.execute(sql).fetchall()

    def _read_by(self, sql: str, among: Collection[TableName]) -> set[TableName]:
        return read_by(self, statement_of(sql), sql, self._tables, among)
