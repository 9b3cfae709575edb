"""How the tables under a model are captured."""

from typing import Any

from dbt.adapters.dynamic.graph import Graph, Node, table_of, tables_of

from dynamic_tables.config import SOURCE_KEYS, Config, near_miss, parse_source_config
from dynamic_tables.names import TableName

LAKE_KEYS = {"format", "location"}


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


def source_keys(source: Node) -> dict[str, Any]:
    meta = source["meta"]
    if not is_lake(source):
        meta = {key: value for key, value in meta.items() if LAKE_KEYS.isdisjoint({key, near_miss(key, SOURCE_KEYS)})}
    return parse_source_config(f"{source['source_name']}.{source['name']}", {"meta": meta}).as_mapping()


def is_lake(source: Node) -> bool:
    """Both keys are everyday words, which a team or a dbt-duckdb plugin may use for something else."""
    return _is_source_table(source) and source["meta"].keys() >= LAKE_KEYS and "plugin" not in _written_keys(source)


def _is_source_table(node: Node) -> bool:
    return node["resource_type"] == "source" and "external_location" not in _written_keys(node)


def _written_keys(source: Node) -> set[str]:
    return {*source["meta"], *source["config"]}


def _is_rewritten_by_dbt(node: Node) -> bool:
    is_built = node["resource_type"] in ("model", "snapshot")
    return is_built and node["config"]["materialized"] not in ("dynamic_table", "ephemeral")
