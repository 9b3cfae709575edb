"""A run that builds a model changes the inputs of its dynamic descendants, also of those that it leaves out."""

from collections.abc import Collection
from dataclasses import replace

from dbt.adapters.dynamic.graph import Graph, table_of
from dbt.adapters.dynamic.node import Project

from dynamic_tables import DynamicTables
from dynamic_tables.catalog.graph import reachable, reversed_edges
from dynamic_tables.names import TableName
from dynamic_tables.project.deployment import warn_of_new_dbt_inputs
from dynamic_tables.refresh.access import read_definitions
from dynamic_tables.refresh.operations import set_origin


def update_descendants(tables: DynamicTables, project: Project, graph: Graph, built: Collection[TableName]) -> None:
    """The project's files may have other edits that were not run, so only a model that was built leaves a list."""
    nodes = graph["nodes"]
    built_ids = {key for key, node in nodes.items() if node.get("alias") and table_of(node) in built}
    parents = {key: node.get("depends_on", {}).get("nodes", ()) for key, node in nodes.items()}
    reached = reachable(built_ids, reversed_edges(parents)) - built_ids
    for table, definition in tables.apply(read_definitions).items() if reached else ():
        origin = definition.origin
        if not origin or origin.unique_id not in reached or table_of(nodes[origin.unique_id]) != table:
            continue
        inputs = project.inputs(origin.unique_id, definition.config, graph)
        waiting = [*(each for each in origin.needs_dbt if each.unique_id not in built_ids), *inputs.needs_dbt]
        updated = replace(
            origin,
            refs=tuple(dict.fromkeys([*origin.refs, *inputs.refs])),
            needs_dbt=tuple({each.unique_id: each for each in waiting}.values()),
        )
        for source, keys in inputs.sources.items():
            if source.sql not in origin.refs:
                tables.configure_source(source, **keys)
        if updated != origin:
            tables.apply(set_origin, table, updated)
            warn_of_new_dbt_inputs(updated, origin)
