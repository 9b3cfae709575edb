"""The statement triggers that write a table's binlog."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.names import TableName, fold, literal, quote, split_name
from dynamic_tables.rules.script import select, union_all

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

_OLD, _NEW = "_old_rows", "_new_rows"
# For each event: its transition tables, with the sign and the `_updated_row` that their rows get.
_EVENTS = {
    "insert": [("NEW", _NEW, 1, "NULL")],
    "delete": [("OLD", _OLD, -1, "NULL")],
    "update": [("OLD", _OLD, -1, f"hash({_OLD})"), ("NEW", _NEW, 1, "NULL")],
}
# Listing triggers walks the whole catalog, so each session does it once.
_listed: WeakKeyDictionary[DuckDBSession, list[tuple[str, ...]]] = WeakKeyDictionary()


def why_no_triggers(session: DuckDBSession, table: TableName) -> str | None:
    if table.key[0] != fold(session.database):
        return "it is in another database, and a transaction writes to only one"
    version = session.inspector.value(
        f"SELECT tags['storage_version'] FROM duckdb_databases() WHERE database_name = {literal(session.database)}"
    )
    if version and version.startswith(("v0.", "v1.")):
        return f"triggers need storage version v2.0.0, and the database file has {version}"
    return None


class Triggers:
    def __init__(self, session: DuckDBSession, source_id: str) -> None:
        self._session = session
        self._prefix = f"dynamic_tables_{source_id}_"

    def create(self, table: TableName, items: list[str], log: str) -> None:
        self.drop()
        for event, sides in _EVENTS.items():
            referencing = " ".join(f"{side} TABLE AS {alias}" for side, alias, *_ in sides)
            rows = union_all(select([*items, sign, row, "now()"], alias) for _, alias, sign, row in sides)
            self._session.execute(
                f"CREATE TRIGGER {quote(self._prefix + event)} AFTER {event} ON {table.sql}\n"
                f"REFERENCING {referencing} FOR EACH STATEMENT\nINSERT INTO {log}\n{rows}"
            )

    def are_intact(self) -> bool:
        return len(self._existing()) == len(_EVENTS)

    def name_another_database(self) -> bool:
        """As they may once the database is attached under a new name."""
        named = (
            re.search(rf'INSERT INTO ("(?:[^"]|"")+"|\w+)\.{INTERNAL_SCHEMA}\.', sql) for _, sql, *_ in self._existing()
        )
        return any(match and fold(split_name(match[1])[0]) != fold(self._session.database) for match in named)

    def drop(self) -> None:
        for trigger, _, *table in self._existing():
            self._session.execute(f"DROP TRIGGER {quote(trigger)} ON {TableName(*table).sql}")
        del _listed[self._session]

    def _existing(self) -> list[tuple[str, ...]]:
        session = self._session
        if session not in _listed:
            _listed[session] = session.fetch(
                "SELECT trigger_name, sql, database_name, schema_name, table_name FROM duckdb_triggers() "
                f"WHERE database_name = {literal(session.database)}"
            )
        return [trigger for trigger in _listed[session] if trigger[0].startswith(self._prefix)]
