"""Writes to the dynamic table itself."""

from __future__ import annotations

from dataclasses import dataclass

from dynamic_tables.capture.feed import Change, Unknown
from dynamic_tables.catalog.records import Record
from dynamic_tables.names import quote, slug
from dynamic_tables.rules.changes import SIGN, Delta, SourceDelta, SourceRows
from dynamic_tables.rules.program import Program
from dynamic_tables.rules.script import select
from dynamic_tables.syntax.expressions import Binding, Column, cast

_ALWAYS_DIFFED_ROWS = 100_000


@dataclass(frozen=True)
class Written:
    change: Change = None
    inserted: int = 0
    deleted: int = 0


class Target:
    def __init__(self, record: Record, program: Program) -> None:
        self._record, self._progress = record, record.progress
        self._program, self._plan, self._script = program, program.plan, program.script
        self._session = program.script.session

    @property
    def columns(self) -> dict[str, Column]:
        """For each of the table's columns, the name that it has in a change. A contract may have set its type."""
        types = {name.lower(): type_ for name, type_ in self._progress.columns}
        return {
            name: Column(f"{slug(name)}_{place}_out", types.get(name.lower(), output.type))
            for place, (name, output) in enumerate(zip(self._plan.names, self._plan.outputs, strict=True), 1)
        }

    def query(self, relation: str) -> str:
        """The table's rows, given a relation of the plan's."""
        named = [
            f"{output} AS {quote(name)}" for name, output in zip(self._plan.names, self._plan.outputs, strict=True)
        ]
        return self._script.complete(select(named, relation))

    def merge(self, change: Delta | None) -> Written:
        columns = tuple(self.columns.values())
        if not change:
            return Written()
        outputs = [
            Binding(column, cast(output, column.type))
            for column, output in zip(columns, self._plan.outputs, strict=True)
        ]
        relation = self._script.view("result changes", select([*outputs, SIGN], change.relation))
        is_settled = change.rows is not None and self._plan.root.offered <= {binding.value for binding in outputs}
        unsettled = Delta(relation, change.inserts_only, change.rows if is_settled else None)
        if not (net := self._program.settle("result net", columns, unsettled)):
            return Written()
        inserted, deleted = self._session.dialect.apply(
            self._script, self._record.name.sql, self.columns, net, self._plan.collated
        )
        self._progress.rows += inserted - deleted
        return Written(self._for_consumers(net, deleted), inserted, deleted)

    def rebuild(self, query: str, diffed: bool, keep_definition: bool) -> Written:
        """If `diffed`, consumers get the net change, unless most rows changed."""
        written = None
        if diffed:
            fresh = self._script.table("rebuilt", query)
            query = select(["*"], fresh.name)
            written = self._difference(fresh.name, max(fresh.rows, self._progress.rows))
            if written and not written.change:
                return written
        before, self._progress.rows = (
            self._progress.rows,
            self._session.overwrite(self._record, query, keep_definition),
        )
        if not keep_definition:
            self.note_shape()
        unknown = Unknown(f"most rows of {self._record.name} changed", bulk=True)
        return written or Written(
            unknown if diffed else Unknown(f"{self._record.name} was rebuilt"), self._progress.rows, before
        )

    def note_shape(self) -> None:
        inspector, name = self._session.inspector, self._record.name
        found = inspector.find(name.key)
        self._progress.fingerprint = found.fingerprint if found else ""
        self._progress.columns = [list(column) for column in inspector.describe(f"SELECT * FROM {name.sql}")]

    def damage(self) -> str | None:
        """What someone else has visibly done to the table."""
        name, session = self._record.name, self._session
        found = session.inspector.find(name.key)
        if not found:
            return "the table was missing"
        if found.fingerprint != self._progress.fingerprint:
            return "the table was replaced or altered by hand"
        if not session.is_untouched(name) and session.count_rows(name) != self._progress.rows:
            return "drift: rows were added to the table, or deleted from it, by hand"
        return None

    def _difference(self, fresh: str, rows: int) -> Written | None:
        script, columns = self._script, tuple(self.columns.values())
        items = [f"CAST({quote(name)} AS {column.type}) AS {column}" for name, column in self.columns.items()]
        new, old = (script.view("rows", select(items, relation)) for relation in (fresh, self._record.name.sql))
        differing = self._session.dialect.difference(script, new, old, columns, max(rows / 2, 2 * _ALWAYS_DIFFED_ROWS))
        if not differing:
            return None
        net = self._program.settle("result net", columns, Delta(differing))
        if not net or not net.rows:
            return Written()
        (deleted,) = script.row(select(["count(*)"], net.relation, f"{SIGN} < 0")) or (0,)
        return Written(self._for_consumers(net, deleted), net.rows - deleted, deleted)

    def _for_consumers(self, net: Delta, deleted: int) -> SourceDelta:
        relation = f"({self._script.complete(select(['*'], net.relation))}) AS published"
        names = {name: column.name for name, column in self.columns.items()}
        return SourceDelta(SourceRows(relation, names), net.rows or 0, inserts_only=not deleted)
