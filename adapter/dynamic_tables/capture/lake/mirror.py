"""A lake table's rows, kept in an ordinary table under the source's name, where any model or test can read them.

Between two versions, the change is the rows of the parts that came, less those of the parts that went. If the old
parts have expired, the latest version is loaded whole and compared with what the mirror held.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dynamic_tables.capture.comparison import Layout, compared, layout_of, rows_in
from dynamic_tables.capture.feed import Change, Unknown
from dynamic_tables.capture.lake.access import options_variable, storage_options, without_secrets
from dynamic_tables.capture.lake.version import LakeVersion, latest_version
from dynamic_tables.catalog.records import Tracking
from dynamic_tables.errors import ConfigError, Drift, Interrupted
from dynamic_tables.names import TableName, digest, literal, quote
from dynamic_tables.rules.changes import SIGN, Delta, SourceDelta
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

_OWNED = "A copy of a lake table, kept by dbt-dynamic-tables."
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ARROW = "_dynamic_tables_lake_rows"


class Mirror:
    def __init__(self, session: DuckDBSession, table: TableName, tracking: Tracking) -> None:
        self._session, self._table, self._tracking = session, table, tracking
        self._script = Script(session)
        self._format, self._location = tracking.config["format"], tracking.config["location"]
        self._state_table = session.internal(f"lake_{tracking.id}_state")
        self._state: dict[str, Any] = {}

    def create_state(self) -> None:
        self._session.execute(f"CREATE TABLE IF NOT EXISTS {self._state_table} (state VARCHAR, parts VARCHAR[])")

    def sync(self, reload: bool) -> Change:
        """Brings the mirror up to the latest version, and returns how it changed."""
        stored = self._session.fetch(f"SELECT state FROM {self._state_table}")
        self._state = json.loads(stored[0][0]) if stored else {}
        is_intact = self._is_intact()
        with self._errors_explained() as options:
            location = (
                self._location if "://" in self._location else os.path.abspath(os.path.expanduser(self._location))
            )
            version = latest_version(self._format, location, options)
            if not is_intact:
                return self._repair(version)
            if reload or self._state["schema"] != digest(version.schema_id()):
                return self._reload(version)
            change = None if self._state["version"] == version.id else self._advance(version)
        # A captured column may have gone in an earlier sync, which no consumer has followed yet.
        return change if self._has(self._tracking.columns) else Unknown(f"the columns of {self._table} changed")

    def _is_intact(self) -> bool:
        found = self._session.inspector.find(self._table.key)
        has_same_columns = found and found.fingerprint == self._state.get("fingerprint")
        if has_same_columns and self._count() == self._state["rows"]:
            return True
        if found and not self._is_ours(found.name):
            raise ConfigError(
                f"{self._table} is to hold the rows of a {self._format} table, but a table or view of that name "
                "exists already. Drop it, or give the source another name."
            )
        return False

    def _count(self) -> int:
        return self._session.inspector.value(f"SELECT count(*) FROM {self._table.sql}")

    def _is_ours(self, name: TableName) -> bool:
        parts = listed(map(literal, (name.database, name.schema, name.name, _OWNED)))
        columns = "database_name, schema_name, table_name, comment"
        return bool(self._session.fetch(f"SELECT 1 FROM duckdb_tables() WHERE ({columns}) = ({parts})"))

    def _advance(self, version: LakeVersion) -> Change:
        known = set(self._session.inspector.value(f"SELECT parts FROM {self._state_table}"))
        appended = version.appended_since(self._state["version"])
        parts = version.parts() if appended is None else dict.fromkeys(known) | appended
        came, went = [part for key, part in parts.items() if key not in known], known - parts.keys()
        old_rows = self._old_rows(version, went) if 0 < len(went) < len(known) else None
        if went and old_rows is None:
            return self._reload(version)
        layout = layout_of(self._state["columns"])
        new = self._stored("new parts", version.read(came), layout)
        change = new if new.count else None
        if went:
            old = self._stored("old parts", old_rows, layout)
            change = compared(self._script, new.rows.relation, old.rows.relation, layout)
        if change:
            delta = Delta(change.rows.relation, change.inserts_only, change.count)
            try:
                inserted, deleted = self._session.dialect.apply(self._script, self._table.sql, layout, delta, False)
            except Drift:
                return self._repair(version)
            self._state["rows"] += inserted - deleted
        self._save(version, parts)
        return change

    def _old_rows(self, version: LakeVersion, keys: set[str]) -> Any:
        """None if they have expired. They are read here, since a failure within DuckDB would end the round."""
        try:
            parts = (earlier := version.earlier(self._state["version"])).parts()
            return earlier.read([parts[key] for key in keys]).read_all()
        except Exception:  # Each library, and each store under it, has its own error for a missing file.
            return None

    def _stored(self, hint: str, arrow: Any, layout: Layout) -> SourceDelta:
        with self._registered(arrow):
            renamed = f"{_ARROW} AS part({listed(layout.values())})"
            table = self._script.table(hint, select(["*", f"1 AS {SIGN}"], renamed))
        return SourceDelta(rows_in(table.name, layout), table.rows, inserts_only=True)

    def _reload(self, version: LakeVersion) -> Change:
        captured, layout = self._tracking.columns, layout_of(self._tracking.columns)
        query = select([f"{quote(name)} AS {column}" for name, column in layout.items()], self._table.sql)
        is_comparable = self._tracking.method and self._has(captured)
        before = self._script.table("mirror before", query).name if is_comparable else None
        self._load(version)
        if not before or not self._has(captured):
            return Unknown(f"the columns of {self._table} changed")
        return compared(self._script, self._script.view("mirror after", query), before, layout)

    def _has(self, columns: list[list[str]]) -> bool:
        return all(column in self._state["columns"] for column in columns)

    def _repair(self, version: LakeVersion) -> Unknown:
        self._load(version)
        return Unknown(f"something else changed the copy of {self._table}, so it was loaded again")

    def _load(self, version: LakeVersion) -> None:
        session, table, parts = self._session, self._table, version.parts()
        session.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(table.database)}.{quote(table.schema)}")
        with self._registered(version.read(list(parts.values()))):
            rows = session.execute(f"CREATE OR REPLACE TABLE {table.sql} AS FROM {_ARROW}")
        session.execute(f"COMMENT ON TABLE {table.sql} IS {literal(_OWNED)}")
        session.inspector.forget()
        found = session.inspector.find(table.key)
        self._state = {
            "rows": rows,
            "fingerprint": found and found.fingerprint,
            "schema": digest(version.schema_id()),
            "columns": [list(column) for column in session.inspector.describe(table.sql)],
        }
        self._save(version, parts)

    def _save(self, version: LakeVersion, parts: dict[str, Any]) -> None:
        state = json.dumps(self._state | {"version": version.id})
        self._session.execute(
            f"DELETE FROM {self._state_table}; INSERT INTO {self._state_table} VALUES (?, ?)", [state, list(parts)]
        )

    @contextmanager
    def _registered(self, arrow: Any) -> Iterator[None]:
        self._session.connection.register(_ARROW, arrow)
        yield
        self._session.connection.unregister(_ARROW)

    @contextmanager
    def _errors_explained(self) -> Iterator[dict[str, str]]:
        options = storage_options(self._format)
        try:
            yield options
        except (ConfigError, Interrupted):
            raise
        except ModuleNotFoundError as error:
            message = (
                f"the {self._format} table {self._table} needs the package {error.name}. "
                f"Run pip install 'dbt-dynamic-tables[{self._format}]'."
            )
        except Exception as error:
            cause = (
                without_secrets(" ".join(_COLOUR.sub("", str(error)).split()), options)[:500].rstrip(".")
                or type(error).__name__
            )
            message = (
                f"the {self._format} table {self._table} could not be read from {self._location} ({cause}). "
                f"Check its location, and the storage options in {options_variable(self._format)}."
            )
        else:
            return
        # Raised out here, so that no traceback carries the original text.
        raise ConfigError(message) from None
