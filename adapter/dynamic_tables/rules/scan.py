"""The leaves: a source's change is what capture found, and a constant has none."""

from __future__ import annotations

from dynamic_tables.plan import operators as op
from dynamic_tables.rules.changes import SIGN, Delta, Probe, SourceRows
from dynamic_tables.rules.rule import Rule
from dynamic_tables.rules.script import select
from dynamic_tables.syntax.expressions import listed


class ScanRule(Rule[op.Scan]):
    @property
    def hint(self) -> str:  # type: ignore[override]
        source = self.node.source
        return source.table.name if source.table else "files"

    @property
    def subject(self) -> str:  # type: ignore[override]
        return f"the columns read from {self.node.source}"

    def rows(self, wanted: Probe | None) -> str:
        current = self.program.source_rows(self.node.source)
        return self.restricted(self.script.view(self.hint, select(self._items(current), current.relation)), wanted)

    def delta(self) -> Delta | None:
        change = self.program.source_changes.get(self.node.source)
        if not change:
            return None
        query = select([*self._items(change.rows), SIGN], change.rows.relation)
        rows = change.count if change.is_net_over(self.node.names) else None
        return Delta(self.script.view(f"{self.hint} changes", query), change.inserts_only, rows)

    def _items(self, rows: SourceRows) -> list[str]:
        return [
            f"{rows.column(name)} AS {column}" for name, column in zip(self.node.names, self.node.columns, strict=True)
        ]


class ValuesRule(Rule[op.Values]):
    hint = "values"

    def rows(self, wanted: Probe | None) -> str:
        values = listed(f"({row})" for row in self.node.rows)
        query = select(self.node.columns, f"(VALUES {values}) AS listed({listed(self.node.produced)})")
        return self.restricted(self.script.view(self.hint, query), wanted)

    def delta(self) -> None:
        return None
