"""Finds the inputs of a model that stand still between dbt runs."""

from collections.abc import Callable

from dbt.adapters.dynamic.graph import Graph, Node
from dbt.adapters.dynamic.jinja_reading import JinjaReader

from dynamic_tables.definition import DbtInput


def needs_dbt(
    unique_id: str, graph: Graph, jinja: JinjaReader, is_plain: Callable[[Node], bool]
) -> tuple[DbtInput, ...]:
    """A dynamic parent speaks for itself, unless a table that stands still comes between.

    `is_plain` says whether the model of a dynamic table has an ordinary one, as `--sample` and `--empty` leave it.
    """
    found: dict[str, DbtInput] = {}
    pending, seen = [(unique_id, False)], set()
    while pending:
        visit = pending.pop()
        node, is_behind_table = graph["nodes"].get(visit[0]), visit[1]
        if visit in seen or not node or node["resource_type"] not in ("model", "snapshot"):
            continue
        seen.add(visit)
        kind = node["config"]["materialized"]
        is_dynamic_parent = kind == "dynamic_table" and visit[0] != unique_id
        if is_dynamic_parent and is_plain(node):
            kind = "table"
            found[visit[0]] = DbtInput(node["name"], "it is an ordinary table until it is run in full", visit[0])
        elif is_dynamic_parent and not is_behind_table:
            continue
        elif reason := _why_it_stands_still(node, graph, jinja):
            found[visit[0]] = DbtInput(node["name"], reason, visit[0])
        is_stored = kind not in ("view", "ephemeral", "dynamic_table")
        pending += [(parent, is_behind_table or is_stored) for parent in node["depends_on"]["nodes"]]
    return tuple(found[key] for key in sorted(found))


def _why_it_stands_still(node: Node, graph: Graph, jinja: JinjaReader) -> str | None:
    kind = node["config"]["materialized"]
    if node["resource_type"] == "snapshot":
        return "it is a snapshot"
    if node["language"] == "python":
        return "it is a Python model"
    if kind == "ephemeral":  # It is compiled into its readers, which answer for it.
        return None
    if kind not in ("view", "dynamic_table"):
        return f"it is materialized as {kind}"
    deeds = {deed for part in _with_ephemerals(node, graph) for deed in jinja.deeds_of(part)}
    return f"its Jinja {' and '.join(sorted(deeds))}" if deeds else None


def _with_ephemerals(node: Node, graph: Graph) -> list[Node]:
    parts = {node["unique_id"]: node}
    pending = list(node["depends_on"]["nodes"])
    while pending:
        parent = graph["nodes"].get(pending.pop())
        if parent and parent["config"].get("materialized") == "ephemeral" and parent["unique_id"] not in parts:
            parts[parent["unique_id"]] = parent
            pending += parent["depends_on"]["nodes"]
    return list(parts.values())
