"""Questions about the nodes of a project, in the form that dbt's `graph` variable gives them."""

from collections.abc import Iterator, Mapping
from typing import Any

from dynamic_tables.names import TableName

Node = Mapping[str, Any]
Graph = Mapping[str, Mapping[str, Node]]


def table_of(node: Node) -> TableName:
    return TableName(node["database"], node["schema"], node.get("identifier") or node["alias"])


def tables_of(node: Node) -> set[TableName]:
    """The node's table, and the one that `--defer` may put in its place."""
    return {table_of(place) for place in (node, node.get("defer_relation")) if place}


def deferred_tables(graph: Graph) -> Iterator[TableName]:
    for node in graph["nodes"].values():
        if node.get("defer_relation"):
            yield from tables_of(node) - {table_of(node)}


def inputs_behind(parents: list[str], graph: Graph) -> Iterator[Node]:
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
