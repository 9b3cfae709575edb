"""dbt-duckdb's plugins, as far as they load sources."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName


@dataclass(frozen=True)
class Plugins:
    of_profile: Mapping[str, Any] = field(default_factory=dict)
    loaded: Collection[TableName] = ()
    """The sources that dbt has loaded during the command that is running."""

    def has_loaded(self, table: TableName) -> bool:
        return table in self.loaded

    def load(self, name: str, stored: Mapping[str, Any]) -> Any:
        """Without the profile, only a plugin that takes no config from it can be used."""
        from dbt.adapters.duckdb.plugins import BasePlugin
        from dbt.adapters.duckdb.utils import SourceConfig

        if name not in self.of_profile and not stored["module"]:
            raise ConfigError(
                f"its source {stored['source']['name']} is loaded by the plugin {name}, whose config is in the dbt "
                "profile. Run dbt-dynamic in the dbt project, without --database."
            )
        plugin = self.of_profile.get(name) or BasePlugin.create(stored["module"], alias=name)
        return plugin.load(SourceConfig(**stored["source"]))
