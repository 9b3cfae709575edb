"""Reads a model's Jinja, with the macros, vars and sources that it uses, for what differs from run to run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

from dbt.adapters.dynamic.graph import Node
from dbt_common.clients.jinja import get_environment
from jinja2 import TemplateSyntaxError, nodes

_QUERIES, _READS_TIME = "queries data", "reads the time of the run"
_WORDS = {
    **dict.fromkeys(("run_query", "statement", "adapter.execute", "adapter.add_query"), _QUERIES),
    **dict.fromkeys(("run_started_at", ".now", ".utcnow", ".today"), _READS_TIME),
}
_OWN_PACKAGES = {"dbt", "dbt_duckdb"}
_ABOUT_THE_CATALOG = ("get_columns_in", "get_column_schema", "get_relation", "list_relations", "is_incremental")
_SHAPE_NO_SQL = {"config", "log", "print"}
_VAR, _DISPATCH = "var ", "dispatch "


class JinjaReader:
    def __init__(self, manifest: Any, runtime: Any) -> None:
        self._manifest, self._runtime = manifest, runtime

    def deeds_of(self, node: Node) -> set[str]:
        return {_WORDS[word] for word in self._words_of(node) if word in _WORDS}

    def asks_the_database(self, node: Node) -> bool:
        """For data, or about its tables and columns."""
        words = self._words_of(node)
        return any(_WORDS.get(word) == _QUERIES or word.split(".")[-1].startswith(_ABOUT_THE_CATALOG) for word in words)

    def _words_of(self, node: Node) -> set[str]:
        """dbt's own list of a node's macros lacks those that are called only under `if execute`."""
        sources = (self._manifest.sources.get(parent) for parent in node["depends_on"]["nodes"])
        texts = [node["raw_code"], *(text for source in filter(None, sources) for text in self._as_written(source))]
        words: set[str] = set()
        for text in texts:
            for word in _words_in(text) - words:
                words.add(word)
                texts += self._behind(word)
        if "modules.datetime" in words:
            words |= {word[word.find(".") :] for word in words if "." in word}
        return words

    def _behind(self, word: str) -> list[str]:
        if word.startswith(_VAR):
            scopes = [self._runtime.cli_vars, self._runtime.vars.vars]
            scopes += [scope for scope in self._runtime.vars.vars.values() if isinstance(scope, Mapping)]
            return [text for scope in scopes for text in _texts_in(scope.get(word.removeprefix(_VAR)))]
        return self._macros.get(word, [])

    @cached_property
    def _macros(self) -> dict[str, list[str]]:
        """Their texts, under each word that may call them. Those with which dbt asks about columns are left out."""
        found = defaultdict(list)
        for macro in self._manifest.macros.values():
            adapter, _, dispatched = macro.name.partition("__")
            if macro.package_name in _OWN_PACKAGES and (dispatched or adapter).startswith(_ABOUT_THE_CATALOG):
                continue
            words = [macro.name, f"{macro.package_name}.{macro.name}"]
            for word in words + [_DISPATCH + dispatched] * (adapter in ("default", "duckdb")):
                found[word].append(macro.macro_sql)
        return found

    def _as_written(self, source: Any) -> list[str]:
        """Where its rows are. dbt keeps only the rendered values on the node."""
        written = getattr(self._manifest.files.get(source.file_id), "dict_from_yaml", {})
        groups = [group for group in written.get("sources", ()) if group.get("name") == source.source_name]
        tables = [table for group in groups for table in group.get("tables", ()) if table.get("name") == source.name]
        keys = ("database", "schema", "identifier", "meta", "config")
        return [text for each in [*groups, *tables] for key in keys for text in _texts_in(each.get(key))]


def _texts_in(value: object) -> list[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in _texts_in(item)]
    return [value] if isinstance(value, str) and "{" in value else []


@lru_cache(4096)
def _words_in(jinja: str) -> frozenset[str]:
    try:
        tree = get_environment().parse(jinja)
    except TemplateSyntaxError:
        return frozenset()
    parameters = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "param"}
    called = {call.node.name for call in tree.find_all(nodes.Call) if isinstance(call.node, nodes.Name)}
    return frozenset(_words_under(tree)) - (parameters - called)


def _words_under(node: nodes.Node) -> Iterator[str]:
    """The names and attributes that it uses, and the names of what it dispatches or takes from vars."""
    match node:
        case nodes.Call(node=nodes.Name(name=name)) if name in _SHAPE_NO_SQL:
            return
        case nodes.Call(node=nodes.Getattr(attr="dispatch"), args=[nodes.Const(value=str(name)), *_]):
            yield _DISPATCH + name
        case nodes.Call(node=nodes.Name(name="var"), args=[nodes.Const(value=str(name)), *_]):
            yield _VAR + name
        case nodes.Name(name=name, ctx="load"):
            yield name
        case nodes.Getattr(node=owner, attr=attribute):
            yield f"{getattr(owner, 'name', '')}.{attribute}"
    for child in node.iter_child_nodes():
        yield from _words_under(child)
