"""Finds the inputs of a model that stand still between dbt runs."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from dbt.adapters.dynamic.graph import Graph, Node
from dbt_common.clients.jinja import get_environment
from jinja2 import TemplateSyntaxError, nodes

from dynamic_tables.definition import DbtInput

Macros = Mapping[str, Any]
_QUERIES, _READS_TIME = "queries data", "reads the time of the run"
_WORDS = {
    **dict.fromkeys(("run_query", "statement", "adapter.execute", "adapter.add_query"), _QUERIES),
    **dict.fromkeys(("run_started_at", ".now", ".utcnow", ".today"), _READS_TIME),
}
# These ask only about columns and relations, which change when dbt runs anyway.
_ABOUT_THE_CATALOG = ("get_columns_in", "get_column_schema", "get_relation", "list_relations", "is_incremental")


def needs_dbt(unique_id: str, graph: Graph, macros: Macros) -> tuple[DbtInput, ...]:
    """A dynamic parent speaks for itself, unless a table that stands still comes between."""
    found: dict[str, DbtInput] = {}
    pending, seen = [(unique_id, False)], set()
    while pending:
        visit = pending.pop()
        node, is_behind_table = graph["nodes"].get(visit[0]), visit[1]
        if visit in seen or not node or node["resource_type"] not in ("model", "snapshot"):
            continue
        seen.add(visit)
        kind = node["config"]["materialized"]
        if kind == "dynamic_table" and visit[0] != unique_id and not is_behind_table:
            continue
        if reason := _why_it_stands_still(node, graph, macros):
            found[visit[0]] = DbtInput(node["name"], reason, visit[0])
        is_stored = kind not in ("view", "ephemeral", "dynamic_table")
        pending += [(parent, is_behind_table or is_stored) for parent in node["depends_on"]["nodes"]]
    return tuple(found[key] for key in sorted(found))


def _why_it_stands_still(node: Node, graph: Graph, macros: Macros) -> str | None:
    kind = node["config"]["materialized"]
    if node["resource_type"] == "snapshot":
        return "it is a snapshot"
    if node["language"] == "python":
        return "it is a Python model"
    if kind == "ephemeral":  # It is compiled into its readers, which answer for it.
        return None
    if kind not in ("view", "dynamic_table"):
        return f"it is materialized as {kind}"
    deeds = {deed for part in _with_ephemerals(node, graph) for deed in _deeds_of(part, macros)}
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


def _deeds_of(node: Node, macros: Macros) -> set[str]:
    words = set(_words_in(node["raw_code"]))
    # dbt also lists the macros of hooks, which do not shape the query.
    named = {word.rpartition(".")[2] for word in words}
    called = [key for key in node["depends_on"]["macros"] if key in macros and _plain_name(macros[key]) in named]
    for key in called:
        if not _plain_name(macros[key]).startswith(_ABOUT_THE_CATALOG):
            words |= _words_in(macros[key].macro_sql)
            called += [inner for inner in macros[key].depends_on.macros if inner in macros and inner not in called]
    if "modules.datetime" in words:
        words |= {word[word.find(".") :] for word in words if "." in word}
    return {_WORDS[word] for word in words if word in _WORDS}


def _plain_name(macro: Any) -> str:
    """Without the prefix of an adapter's implementation."""
    return macro.name.rpartition("__")[2]


@lru_cache(4096)
def _words_in(jinja: str) -> frozenset[str]:
    try:
        return frozenset(_words_under(get_environment().parse(jinja)))
    except TemplateSyntaxError:
        return frozenset()


def _words_under(node: nodes.Node) -> Iterator[str]:
    """The names and attributes that it uses, and the names that it dispatches."""
    match node:
        case nodes.Call(node=nodes.Name(name="config")):
            return
        case nodes.Call(node=nodes.Getattr(attr="dispatch"), args=[nodes.Const(value=str(name)), *_]):
            yield name
        case nodes.Name(name=name, ctx="load"):
            yield name
        case nodes.Getattr(node=owner, attr=attribute):
            yield f"{getattr(owner, 'name', '')}.{attribute}"
    for child in node.iter_child_nodes():
        yield from _words_under(child)
