"""How the tables under a model are captured."""

import json
from dataclasses import asdict
from typing import Any

from dbt.adapters.duckdb.utils import SourceConfig
from dbt.adapters.dynamic.graph import Graph, Node, table_of, tables_of

from dynamic_tables.config import Config
from dynamic_tables.names import TableName
from dynamic_tables.project.deployment import MIRROR_KEYS, source_config


def keys_by_table(inputs: list[Node], graph: Graph, config: Config) -> dict[TableName, dict[str, Any]]:
    sources = {table_of(node): source_keys(node) for node in inputs if _is_source_table(node)}
    # binlog's triggers forbid the renames and merges with which dbt writes its own tables.
    written = {table for node in graph["nodes"].values() if _is_rewritten_by_dbt(node) for table in tables_of(node)}
    for table in written & sources.keys():
        if sources[table].get("change_capture") != "append_only":
            sources[table]["change_capture"] = "stream"
    if config.base_table_cdc_format == "binlog":
        parents = {table for node in inputs for table in tables_of(node)}
        sources = {table: {"change_capture": "stream"} for table in parents & written} | sources
    return sources


def plugin_keys(source: SourceConfig, credentials: Any) -> dict[str, Any]:
    """What a refresh needs to load the source as dbt-duckdb does. None of it comes from the profile's config."""
    if source.get("save_mode", "overwrite") != "overwrite":
        return {}
    entries = {entry.alias or entry.module.rpartition(".")[2]: entry for entry in credentials.plugins or ()}
    entry = entries.get(source["plugin"])
    loaded_by = {
        "source": asdict(source),
        "module": entry.module if entry and not entry.config else None,
        "frame": source.table_name().replace(".", "_") + "_df",
    }
    return {"loaded_by": json.loads(json.dumps(loaded_by, default=str))}


def source_keys(source: Node) -> dict[str, Any]:
    return source_config(f"{source['source_name']}.{source['name']}", source["meta"], is_lake(source)).as_mapping()


def is_lake(source: Node) -> bool:
    return _is_source_table(source) and source["meta"].keys() >= MIRROR_KEYS and "plugin" not in _written_keys(source)


def is_loaded_by_plugin(node: Node) -> bool:
    return node["resource_type"] == "source" and "plugin" in _written_keys(node)


def is_external(node: Node) -> bool:
    return node["resource_type"] == "source" and "external_location" in _written_keys(node)


def _is_source_table(node: Node) -> bool:
    return node["resource_type"] == "source" and not is_external(node)


def _written_keys(source: Node) -> set[str]:
    return {*source["meta"], *source["config"]}


def _is_rewritten_by_dbt(node: Node) -> bool:
    is_built = node["resource_type"] in ("model", "snapshot")
    return is_built and node["config"]["materialized"] not in ("dynamic_table", "ephemeral")
