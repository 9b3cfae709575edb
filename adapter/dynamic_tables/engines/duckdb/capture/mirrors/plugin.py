"""A source that a dbt-duckdb plugin reads, such as a spreadsheet. It has no versions, so each round loads it whole.

dbt writes the same table whenever it compiles a model that reads it. So its change is found by comparing snapshots.
"""

from __future__ import annotations

from typing import Any

from dynamic_tables.engines.duckdb.capture.mirrors.access import without_secrets
from dynamic_tables.engines.duckdb.capture.mirrors.source import MirroredSource
from dynamic_tables.errors import ConfigError
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import Column

_LOADED = "_dynamic_tables_plugin_rows"


class PluginSource(MirroredSource):
    def check_config(self) -> None:
        """The plugin's own config, which may hold secrets, stays in the profile."""

    def create_state(self) -> None:
        """It needs none."""

    def sync(self, reload: bool) -> None:
        if self.session.inspector.find(self.table.key) and self.session.plugins.has_loaded(self.table):
            return
        if fresh := self._newer_rows():
            self.session.replace_table(self.table, select(["*"], fresh), None, keep_definition=False)

    def compare(self, columns: list[str] | None) -> str | None:
        return self._newer_rows() and f"{self.table} has changed since its plugin last loaded it"

    def _newer_rows(self) -> str | None:
        """None if the table has them already. A view has, once its data frame is registered."""
        session, stored = self.session, self.tracking.config.loaded_by or {}
        found, rows = session.inspector.find(self.table.key), self._load(stored)
        if found and found.view_sql is not None:
            session.connection.register(stored["frame"], rows)
            return None
        session.connection.register(_LOADED, rows)
        fresh = Script(session).gather("loaded", select(["*"], _LOADED))
        session.connection.unregister(_LOADED)
        return fresh if not found or self._differs(fresh) else None

    def _load(self, stored: dict[str, Any]) -> Any:
        name = stored["source"]["meta"]["plugin"]
        try:
            return self.session.plugins.load(name, stored)
        except ConfigError:
            raise
        except Exception as error:  # Each plugin has errors of its own.
            cause = without_secrets(" ".join(str(error).split()), {})[:500].rstrip(".") or type(error).__name__
        raise ConfigError(f"the plugin {name} could not load {self.table} ({cause}). Check the source and the profile.")

    def _differs(self, fresh: str) -> bool:
        inspector, script = self.session.inspector, Script(self.session)
        described = inspector.describe(select(["*"], fresh))
        if described != inspector.describe(select(["*"], self.table.sql)):
            return True
        columns = tuple(Column(f"c{place}", type_) for place, (_, type_) in enumerate(described))
        names = ", ".join(column.name for column in columns)
        signed = f"(SELECT *, 1 AS _sign FROM {fresh} AS t({names}) UNION ALL SELECT *, -1 FROM {self.table.sql})"
        return script.table("differing", self.session.dialect.net(signed, columns, collated=True)).rows > 0
