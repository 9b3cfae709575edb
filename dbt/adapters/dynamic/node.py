"""What a dbt model says about its dynamic table: its name, config, refs and sources."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dynamic_tables.config import (
    MODEL_KEYS,
    SOURCE_KEYS,
    Config,
    near_miss,
    parse_config,
    parse_source_config,
)
from dynamic_tables.definition import Origin
from dynamic_tables.names import TableName

# A node, and the whole graph, as dbt's `graph` variable gives them to Jinja.
Node = Mapping[str, Any]
Graph = Mapping[str, Mapping[str, Node]]
Render = Callable[[str], str]

LAKE_KEYS = {"format", "location"}


@dataclass(frozen=True)
class Model:
    table: TableName
    config: Config
    origin: Origin
    sources: dict[TableName, dict[str, Any]]
    """How to capture the tables that the model reads, directly or through views and ephemeral models."""
    deferred: frozenset[TableName]
    """The tables of the environment that `--defer` points to, which this run must not write."""


def read_model(model: Any, graph: Graph, render: Render, project_dir: str) -> Model:
    inputs = list(_inputs(model.depends_on.nodes, graph))
    refs = tuple(_table(node).sql for node in inputs)
    config = parse_config(model.name, _config_keys(model, render))
    return Model(
        table=TableName(model.database, model.schema, model.alias),
        config=config,
        origin=Origin(model.unique_id, model.name, tuple(model.tags), refs, project_dir),
        sources=_sources(inputs, graph, config),
        deferred=frozenset(_deferred(graph)),
    )


def _config_keys(model: Any, render: Render) -> dict[str, Any]:
    # Near misses go along, to be refused with a suggestion. Other keys belong to dbt or to the project.
    keys = {
        key: value
        for key, value in model.config.to_dict().items()
        if value is not None and (key in MODEL_KEYS or key == "meta" or (key in model.config.extra and near_miss(key)))
    }
    # dbt fills in a default, which would contradict a choice made under meta.
    if "on_configuration_change" not in model.unrendered_config:
        keys.pop("on_configuration_change", None)
    # dbt has a `freshness` of its own, a map, and silently drops any other value from the config.
    keys.pop("freshness", None)
    freshness = model.config_call_dict.get("freshness", model.unrendered_config.get("freshness"))
    if freshness is not None and not isinstance(freshness, Mapping):
        keys["freshness"] = render(freshness) if isinstance(freshness, str) else freshness
    return keys


def _inputs(parents: list[str], graph: Graph) -> Iterator[Node]:
    """The nodes that hold the rows, found by looking through views and ephemeral models."""
    seen = list(dict.fromkeys(parents))
    for unique_id in seen:
        node = graph["nodes"].get(unique_id) or graph["sources"].get(unique_id)
        if node is None:  # a function
            continue
        if node["config"].get("materialized") in ("view", "ephemeral"):
            seen += [parent for parent in node["depends_on"]["nodes"] if parent not in seen]
        else:
            yield node


def _sources(inputs: list[Node], graph: Graph, config: Config) -> dict[TableName, dict[str, Any]]:
    sources = {_table(node): _source_keys(node) for node in inputs if _is_source_table(node)}
    # binlog's triggers forbid the renames and merges with which dbt writes its own tables.
    written = {table for node in graph["nodes"].values() if _is_rewritten_by_dbt(node) for table in _tables(node)}
    for table in written & sources.keys():
        if sources[table].get("change_capture") != "append_only":
            sources[table]["change_capture"] = "stream"
    if config.base_table_cdc_format == "binlog":
        parents = {table for node in inputs for table in _tables(node)}
        sources = {table: {"change_capture": "stream"} for table in parents & written} | sources
    return sources


def _is_rewritten_by_dbt(node: Node) -> bool:
    is_built = node["resource_type"] in ("model", "snapshot")
    return is_built and node["config"]["materialized"] not in ("dynamic_table", "ephemeral")


def _is_source_table(node: Node) -> bool:
    return node["resource_type"] == "source" and "external_location" not in {**node["meta"], **node["config"]}


def _source_keys(source: Node) -> dict[str, Any]:
    meta = dict(source["meta"])
    # Both are everyday words, which a team or a dbt-duckdb plugin may use for something else.
    if "plugin" in meta or not meta.keys() >= LAKE_KEYS:
        meta = {key: value for key, value in meta.items() if LAKE_KEYS.isdisjoint({key, _source_key(key)})}
    return parse_source_config(f"{source['source_name']}.{source['name']}", {"meta": meta}).as_mapping()


def _source_key(near: str) -> str | None:
    return near_miss(str(near), SOURCE_KEYS)


def _deferred(graph: Graph) -> Iterator[TableName]:
    for node in graph["nodes"].values():
        if node.get("defer_relation"):
            yield from _tables(node) - {_table(node)}


def _tables(node: Node) -> set[TableName]:
    """The node's table, and the one that `--defer` may put in its place."""
    return {_table(place) for place in (node, node.get("defer_relation")) if place}


def _table(node: Node) -> TableName:
    return TableName(node["database"], node["schema"], node.get("identifier") or node["alias"])
