"""A project's sources and models, and what each selects from, according to a manifest."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from dynamic_tables.names import TableName

_WITH_ROWS = ("source", "model", "seed", "snapshot")


class Relation(NamedTuple):
    kind: str
    """`source`, `seed`, `snapshot`, or a model's materialization."""
    parents: tuple[TableName, ...] = ()


def relations_of(manifest: dict[str, Any] | None) -> dict[TableName, Relation]:
    """An ephemeral model is no relation, so its children get its parents."""
    nodes = manifest["sources"] | manifest["nodes"] if manifest else {}
    nodes = {key: node for key, node in nodes.items() if node["resource_type"] in _WITH_ROWS}

    def parents(node: dict[str, Any]) -> Iterator[TableName]:
        keys = list(node.get("depends_on", {}).get("nodes", ()))
        for parent in filter(None, map(nodes.get, keys)):
            if _kind(parent) == "ephemeral":
                keys += [key for key in parent["depends_on"]["nodes"] if key not in keys]
            else:
                yield _name(parent)

    relations: dict[TableName, Relation] = {}
    # A model comes after a source of its name, and tells more.
    for node in nodes.values():
        if _kind(node) != "ephemeral":
            relations[_name(node)] = Relation(_kind(node), tuple(parents(node)))
    return relations


def _kind(node: dict[str, Any]) -> str:
    return node["config"]["materialized"] if node["resource_type"] == "model" else node["resource_type"]


def _name(node: dict[str, Any]) -> TableName:
    return TableName(node["database"] or "", node["schema"], node.get("identifier") or node["alias"])
