"""What a dbt model says about its dynamic table: its name, config, refs and sources."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dbt.adapters.duckdb.utils import SourceConfig
from dbt.adapters.dynamic.data_tests import DataTestCompiler
from dbt.adapters.dynamic.graph import Graph, Node, deferred_tables, inputs_behind, table_of
from dbt.adapters.dynamic.jinja_reading import JinjaReader
from dbt.adapters.dynamic.needs_dbt import needs_dbt
from dbt.adapters.dynamic.sources import is_loaded_by_plugin, keys_by_table, plugin_keys

from dynamic_tables.config import MODEL_KEYS, Config, near_miss, parse_config
from dynamic_tables.definition import DbtInput, Definition, Origin
from dynamic_tables.names import TableName, fold

Render = Callable[[str], str]


@dataclass(frozen=True)
class Model:
    table: TableName
    config: Config
    origin: Origin
    sources: dict[TableName, dict[str, Any]]
    """How to capture the tables that the model reads, directly or through views and ephemeral models."""
    is_protected: bool
    """It sets `full_refresh: false`."""
    graph: Graph = field(repr=False)


@dataclass(frozen=True)
class Inputs:
    refs: tuple[str, ...]
    sources: dict[TableName, dict[str, Any]]
    needs_dbt: tuple[DbtInput, ...]


class Project:
    """What one dbt command knows of its nodes."""

    def __init__(self, manifest: Any, runtime: Any, is_plain: Callable[[Node], bool]) -> None:
        self._manifest, self._runtime, self._is_plain = manifest, runtime, is_plain
        self._jinja = JinjaReader(manifest, runtime)
        self.tests_of = DataTestCompiler(manifest, runtime, self._jinja).tests_of

    def model(self, model: Any, graph: Graph, render: Render) -> Model:
        table, config = (
            TableName(model.database, model.schema, model.alias),
            parse_config(model.name, config_keys(model, render)),
        )
        inputs, runtime = self.inputs(model.unique_id, config, graph), self._runtime
        origin = Origin(
            model.unique_id,
            model.name,
            tuple(model.tags),
            inputs.refs,
            runtime.project_root,
            inputs.needs_dbt,
            runtime.credentials.schema,
        )
        return Model(table, config, origin, inputs.sources, model.config.full_refresh is False, graph)

    def tables_elsewhere(self, deployed: Mapping[TableName, Definition]) -> set[TableName]:
        """Those of its models under other targets, which this run may read, as under `--defer`, and never write."""
        graph = self._manifest.flat_graph
        models = {table: graph["nodes"].get(each.origin.unique_id) for table, each in deployed.items() if each.origin}
        return {*deferred_tables(graph), *(table for table, node in models.items() if node and table_of(node) != table)}

    def inputs(self, unique_id: str, config: Config, graph: Graph) -> Inputs:
        model = graph["nodes"][unique_id]
        nodes = list(inputs_behind(model["depends_on"]["nodes"], graph))
        sources = keys_by_table(nodes, graph, config)
        waiting = needs_dbt(unique_id, graph, self._jinja, self._is_plain)
        for node in filter(is_loaded_by_plugin, nodes):
            if fold(node["database"]) != fold(model["database"]):
                waiting += (DbtInput(node["name"], "a plugin loads it into another database", node["unique_id"]),)
                continue
            source = SourceConfig.create_from_source(self._manifest.sources[node["unique_id"]])
            sources[table_of(node)] = plugin_keys(source, self._runtime.credentials) or sources.get(table_of(node), {})
        return Inputs(tuple(table_of(node).sql for node in nodes), sources, waiting)


def config_keys(model: Any, render: Render) -> dict[str, Any]:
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
