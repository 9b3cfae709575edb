"""A table as PostgreSQL's catalog describes it, and whether it can be published without harm."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dynamic_tables.engines.duckdb.capture.mirrors.postgres.connection import Connection
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.types import column_type
from dynamic_tables.names import digest, fold, quoted_list

_DESCRIBE = Path(__file__).with_name("describe.sql").read_text()
_PLAIN, _PARTITIONED = "r", "p"
_DEFAULT, _FULL, _NOTHING = "d", "f", "n"
_WOULD_FAIL = "so its own updates and deletes would fail once it is published"


class RemoteTable:
    def __init__(self, facts: dict[str, Any]) -> None:
        self._facts, structure = facts, facts["structure"]
        self.oid: int = facts["oid"]
        self.sql: str = facts["sql"]
        self.signature = digest(json.dumps(structure))
        """DDL sends no message, but changes this. So does TRUNCATE."""
        self.is_published = structure["published"] is not None
        self._root, *self._descendants = structure["relations"]
        self.relations: dict[int, list[str]] = {each["oid"]: each["sent"] for each in structure["relations"]}
        """A change to a partitioned table arrives under the partition's id, with the partition's order of columns."""
        self.key: list[str] = self._root["key"]
        """Without one, a change has the whole old row."""
        columns = [column for column in structure["columns"] or () if not column["is_dropped"]]
        self.generated = [column["name"] for column in columns if column["is_generated"]]
        self.types = {c["name"]: column_type(c, structure["types"]) for c in columns if not c["is_generated"]}
        self.columns = [[name, type_.name] for name, type_ in self.types.items()]

    @property
    def copy(self) -> str:
        """The constant keeps a row from being an empty line, or from starting with a byte order mark."""
        return f"COPY (SELECT 0, {quoted_list(self.types)} FROM {self.sql}) TO STDOUT (FORMAT csv)"

    def refusal(self) -> str | None:
        return self._wrong_kind() or self._missing_identity() or self._missing_privilege()

    def _wrong_kind(self) -> str | None:
        if self._descendants and self._root["kind"] == _PLAIN:
            return f"other tables inherit from {self.sql}, and their changes are not its own. Use partitions"
        for each in (self._root, *self._descendants):
            if each["kind"] not in (_PLAIN, _PARTITIONED):
                return f"{each['name']} is not a table, and only tables are replicated. Declare those that it reads"
            if not each["is_logged"]:
                return f"{each['name']} is unlogged, so it is not replicated. Run ALTER TABLE {each['name']} SET LOGGED"
        if not self.types:
            return f"{self.sql} has no columns to replicate. Add one"
        if len(set(map(fold, self.types))) < len(self.types):
            return f"{self.sql} has columns whose names differ only in case, which DuckDB does not allow. Rename one"
        return None

    def _missing_identity(self) -> str | None:
        if self._root["kind"] == _PARTITIONED and not (self.key and self._root["identity"] in (_DEFAULT, _FULL)):
            # A new partition inherits a primary key, and no other replica identity.
            return (
                f"{self.sql} is partitioned, and is not identified by a primary key that is not deferrable, "
                f"{_WOULD_FAIL}. Add one, with REPLICA IDENTITY DEFAULT"
            )
        for each in (self._root, *self._descendants):
            name, identity = each["name"], each["identity"]
            if each["kind"] == _PARTITIONED:
                continue
            if identity == _NOTHING or not (each["key"] or identity == _FULL):
                return (
                    f"{name} has no replica identity, {_WOULD_FAIL}. Give it a primary key that is not deferrable, "
                    f"with REPLICA IDENTITY DEFAULT, or run ALTER TABLE {name} REPLICA IDENTITY FULL"
                )
            if identity != _FULL and each["key"] != self.key:
                return f"{name} has another key than {self.sql}. Run ALTER TABLE {name} REPLICA IDENTITY DEFAULT"
            needs_all = identity == _FULL and self._facts["version"] >= 180000
            if generated := [column for column in self.generated if needs_all or column in self.key]:
                return (
                    f"the replica identity of {name} has the generated column {generated[0]}, which is not "
                    "replicated. Identify its rows by other columns"
                )
        return None

    def _missing_privilege(self) -> str | None:
        facts, user = self._facts, self._facts["user"]
        if facts["owner"]:
            return f"only the owner of {self.sql} can publish it. Run GRANT {facts['owner']} TO {user}"
        if not facts["is_readable"]:
            return (
                f"{user} may not read {self.sql}. "
                f"Run GRANT USAGE ON SCHEMA {facts['schema']} TO {user}; GRANT SELECT ON {self.sql} TO {user}"
            )
        if facts["has_row_security"]:
            return (
                f"row-level security would filter the snapshot of {self.sql}, but not its changes. "
                f"Run ALTER ROLE {user} BYPASSRLS"
            )
        return None


def describe(connection: Connection, publication: str, names: Sequence[tuple[str, ...]]) -> list[RemoteTable | None]:
    """Each schema and name is looked for as it is, and then in lower case."""
    asked = {"schemas": [schema for schema, _ in names], "names": [name for _, name in names]}
    return [
        facts and RemoteTable(facts) for (facts,) in connection.run(_DESCRIBE, asked | {"publication": publication})
    ]
