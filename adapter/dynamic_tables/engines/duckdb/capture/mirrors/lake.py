"""The mirror of a lake table.

Between two versions, the change is the rows of the parts that came, less those of the parts that went. If the old
parts have expired or were overwritten, the latest version is loaded whole and compared with what the mirror held.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dynamic_tables.catalog.codec import MIRROR_STATE
from dynamic_tables.catalog.tracking import MirrorState, Tracking
from dynamic_tables.engines.duckdb.capture.comparison import Layout, compared, layout_of, rows_in
from dynamic_tables.engines.duckdb.capture.mirrors.access import (
    options_variable,
    refuse_secrets,
    storage_options,
    without_secrets,
)
from dynamic_tables.engines.duckdb.capture.mirrors.source import MirroredSource, state_prefix
from dynamic_tables.engines.duckdb.capture.mirrors.version import LakeVersion, Unreadable, latest_version
from dynamic_tables.engines.feed import Change, Unknown
from dynamic_tables.errors import ConfigError, Drift, Interrupted
from dynamic_tables.formatting import counted
from dynamic_tables.names import TableName, digest, quote
from dynamic_tables.rules.changes import SIGN, Delta, SourceDelta
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.capture.mirrors.mirrors import Mirrors

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ARROW = "_dynamic_tables_lake_rows"


class LakeSource(MirroredSource):
    def __init__(self, mirrors: Mirrors, table: TableName, tracking: Tracking) -> None:
        super().__init__(mirrors, table, tracking)
        self._script = Script(self.session)
        self._format, self._location = str(tracking.config.format), str(tracking.config.location)
        self._state_table = self.session.internal(f"{state_prefix(tracking)}state")
        self._state = MirrorState()

    def check_config(self) -> None:
        refuse_secrets(str(self.table), self._format, self._location)

    def create_state(self) -> None:
        self.session.execute(f"CREATE TABLE IF NOT EXISTS {self._state_table} (state VARCHAR, parts VARCHAR[])")

    def sync(self, reload: bool) -> Change:
        stored = self.session.fetch(f"SELECT state FROM {self._state_table}")
        self._state = MIRROR_STATE.loads(stored[0][0]) if stored else MirrorState()
        is_intact = self.is_intact(self._state.fingerprint, self._state.rows)
        with self._errors_explained() as options:
            version = self._latest(options)
            if not is_intact:
                return self._repair(version)
            if reload or self._state.schema_digest != digest(version.schema_id()):
                return self._reload(version)
            change = None if self._state.version == version.id else self._advance(version)
        # A captured column may have gone in an earlier sync, which no consumer has followed yet.
        return change if self._has(self.tracking.columns) else Unknown(f"the columns of {self.table} changed")

    def compare(self, columns: list[str] | None) -> str | None:
        described = self.session.inspector.describe(self.table.sql)
        captured = [[name, type_] for name, type_ in described if columns is None or name in columns] or [
            list(described[0])
        ]
        layout = layout_of(captured)
        items = [f"{quote(name)} AS {column}" for name, column in layout.items()]
        of_copy = f"the copy of the {self._format} table {self.table}"
        advice = "refresh, with --full if this remains"
        with self._errors_explained() as options, self._registered(self._latest(options).read_all()):
            in_lake = [list(column[:2]) for column in self.session.fetch(f"DESCRIBE {_ARROW}")]
            if any(column not in in_lake for column in captured):
                return f"{of_copy} has columns that the lake does not; {advice}"
            lake = self._script.table("lake", select(items, _ARROW)).name
        change = compared(self._script, lake, self._script.view("mirror", select(items, self.table.sql)), layout)
        return f"{of_copy} differs from the lake in {counted(change.count, 'row')}; {advice}" if change else None

    def _latest(self, options: dict[str, str]) -> LakeVersion:
        location = self._location if "://" in self._location else os.path.abspath(os.path.expanduser(self._location))
        return latest_version(self._format, location, options)

    def _advance(self, version: LakeVersion) -> Change:
        if not version.shares_keys_with(self._state.version):
            return self._reload(version)
        known = set(self.session.inspector.value(f"SELECT parts FROM {self._state_table}"))
        appended = version.appended_since(self._state.version)
        parts = version.parts() if appended is None else dict.fromkeys(known) | appended
        came, went = [part for key, part in parts.items() if key not in known], known - parts.keys()
        old_rows = self._old_rows(version, went) if 0 < len(went) < len(known) else None
        if went and old_rows is None:
            return self._reload(version)
        try:
            new_rows = version.read(came)
        except Unreadable:
            return self._reload(version)
        layout = layout_of(self._state.columns)
        new = self._stored("new parts", new_rows, layout)
        change = new if new.count else None
        if went:
            old = self._stored("old parts", old_rows, layout)
            change = compared(self._script, new.rows.relation, old.rows.relation, layout)
        if change:
            delta = Delta(change.rows.relation, change.inserts_only, change.count)
            try:
                inserted, deleted = self.session.dialect.apply(self._script, self.table.sql, layout, delta, False)
            except Drift:
                return self._repair(version)
            self._state.rows += inserted - deleted
        self._save(version, parts)
        return change

    def _old_rows(self, version: LakeVersion, keys: set[str]) -> Any:
        """None if they are gone. They are read here, since a failure within DuckDB would end the round."""
        try:
            earlier = version.earlier(self._state.version)
            all_parts = earlier.parts()
            parts = [all_parts[key] for key in keys]
            rows = earlier.read(parts).read_all()
            return None if earlier.id != self._state.version or earlier.is_overwritten(parts) else rows
        except Exception:  # Each library, and each store under it, has its own error for a missing file.
            return None

    def _stored(self, hint: str, arrow: Any, layout: Layout) -> SourceDelta:
        with self._registered(arrow):
            renamed = f"{_ARROW} AS part({listed(layout.values())})"
            table = self._script.table(hint, select(["*", f"1 AS {SIGN}"], renamed))
        return SourceDelta(rows_in(table.name, layout), table.rows, inserts_only=True)

    def _reload(self, version: LakeVersion) -> Change:
        captured, layout = self.tracking.columns, layout_of(self.tracking.columns)
        query = select([f"{quote(name)} AS {column}" for name, column in layout.items()], self.table.sql)
        is_comparable = self.tracking.method and self._has(captured)
        before = self._script.table("mirror before", query).name if is_comparable else None
        self._load(version)
        if not before or not self._has(captured):
            return Unknown(f"the columns of {self.table} changed")
        return compared(self._script, self._script.view("mirror after", query), before, layout)

    def _has(self, columns: list[list[str]]) -> bool:
        return all(column in self._state.columns for column in columns)

    def _repair(self, version: LakeVersion) -> Unknown:
        self._load(version)
        return Unknown(f"something else changed the copy of {self.table}, so it was loaded again")

    def _load(self, version: LakeVersion) -> None:
        parts = version.parts()
        with self._registered(version.read_all()):
            rows, fingerprint = self.replace(f"FROM {_ARROW}")
        columns = [list(column) for column in self.session.inspector.describe(self.table.sql)]
        self._state = MirrorState(rows, fingerprint, digest(version.schema_id()), columns)
        self._save(version, parts)

    def _save(self, version: LakeVersion, parts: dict[str, Any]) -> None:
        state = MIRROR_STATE.dumps(replace(self._state, version=version.id))
        self.session.execute(
            f"DELETE FROM {self._state_table}; INSERT INTO {self._state_table} VALUES (?, ?)", [state, list(parts)]
        )

    @contextmanager
    def _registered(self, arrow: Any) -> Iterator[None]:
        self.session.connection.register(_ARROW, arrow)
        yield
        self.session.connection.unregister(_ARROW)

    @contextmanager
    def _errors_explained(self) -> Iterator[dict[str, str]]:
        options = storage_options(self._format)
        try:
            yield options
        except (ConfigError, Interrupted):
            raise
        except ModuleNotFoundError as error:
            message = (
                f"the {self._format} table {self.table} needs the package {error.name}. "
                f"Run pip install 'dbt-dynamic-tables[{self._format}]'."
            )
        except Unreadable as error:
            message = f"the {self._format} table {self.table} cannot be read: {error}"
        except Exception as error:
            cause = (
                without_secrets(" ".join(_COLOUR.sub("", str(error)).split()), options)[:500].rstrip(".")
                or type(error).__name__
            )
            message = (
                f"the {self._format} table {self.table} could not be read from {self._location} ({cause}). "
                f"Check its location, and the storage options in {options_variable(self._format)}."
            )
        else:
            return
        # Raised out here, so that no traceback carries the original text.
        raise ConfigError(message) from None
