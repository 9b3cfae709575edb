"""The dashboard's graph: the dynamic tables, and the sources and ordinary models above and below them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from dynamic_tables.catalog.graph import parents_first, reachable, reversed_edges
from dynamic_tables.names import TableName, readable
from dynamic_tables.project.lineage import Relation
from dynamic_tables.reports.status import TableStatus


class Lineage:
    def __init__(self, tables: Iterable[TableStatus], project: Mapping[TableName, Relation]) -> None:
        self.tables = {table.name: table for table in tables}
        self._project = project
        self._views = {name: each.parents for name, each in project.items() if each.kind == "view"}
        self._models = {each.name for t in self.tables.values() for each in t.needs_dbt if "model." in each.unique_id}
        edges = {name: relation.parents for name, relation in project.items()}
        edges |= {name: self._parents_of(table) for name, table in self.tables.items()}
        shown = reachable(self.tables, edges) | reachable(self.tables, reversed_edges(edges))
        # A query may spell a name in another case than its table does.
        names = {name: name for name in shown} | {name: name for name in self.tables}
        self.parents = {
            name: [names[parent] for parent in edges.get(name, ()) if parent in shown and parent != name]
            for name in sorted(names.values(), key=lambda name: name.key)
        }
        self.columns: dict[TableName, int] = {}
        """Parents first. Sources have 0."""
        for name in parents_first(self.parents):
            above = (self.columns.get(parent, 0) + 1 for parent in self.parents[name])
            self.columns[name] = max(above, default=int(name in self.tables))
        self._namesakes = Counter(part for name in shown for part in (name.key[2:], name.key[1:]))

    def label(self, name: TableName) -> str:
        """With the database, where two of them have a table of that name."""
        if not name.schema:
            return name.name
        return f"{readable(name.database)}.{name}" if self._namesakes[name.key[1:]] > 1 else str(name)

    def node(self, name: TableName) -> dict[str, Any]:
        has_namesake = self._namesakes[name.key[2:]] > 1
        return {
            "id": name.sql,
            "name": name.name,
            "label": self.label(name),
            "qualifier": self.label(name).removesuffix(readable(name.name)) if has_namesake else "",
            "kind": self._kind(name),
            "column": self.columns[name],
            "inputs": [parent.sql for parent in self.parents[name]],
        }

    def _kind(self, name: TableName) -> str:
        if name in self.tables:
            return "dynamic table"
        if name in self._project:
            return self._project[name].kind.replace("dynamic_table", "not deployed")
        return "files" if not name.schema else "model" if name.name in self._models else "source"

    def _parents_of(self, table: TableStatus) -> tuple[TableName, ...]:
        """What it reads, by way of the project's views, unless these have changed since it was deployed."""
        named = self._project[table.name].parents if table.name in self._project else ()
        views, covered = [], set()
        for view in (name for name in named if name in self._views):
            if (behind := reachable([view], self._views) - self._views.keys()) <= set(table.inputs):
                views.append(view)
                covered |= behind
        files = (TableName("", "", call) for call in table.files)
        return (*views, *(name for name in table.inputs if name in named or name not in covered), *files)
