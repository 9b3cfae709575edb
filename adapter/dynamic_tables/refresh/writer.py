"""Writes to the dynamic table itself."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from dynamic_tables.catalog.records import Record
from dynamic_tables.config import column_named
from dynamic_tables.engines.feed import Unknown
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError, EngineError
from dynamic_tables.formatting import counted
from dynamic_tables.names import fold, quote, quoted_list, slug
from dynamic_tables.plan.operators import Aggregate, Equality
from dynamic_tables.refresh.checks import check_partition_keys
from dynamic_tables.refresh.clustering import clustering
from dynamic_tables.refresh.comparison import compare
from dynamic_tables.refresh.compiled import Compiled
from dynamic_tables.refresh.decide import Rebuild
from dynamic_tables.refresh.kept_rows import CarryOver, Kept
from dynamic_tables.refresh.request import Task
from dynamic_tables.refresh.state_ttl import visible_keys
from dynamic_tables.refresh.written import ALWAYS_DIFFED_ROWS, Diff, Note, Written
from dynamic_tables.rules.changes import SIGN, Delta, Probe, SourceDelta, SourceRows
from dynamic_tables.rules.script import Rehearsal, TableHints, select, union_all
from dynamic_tables.syntax.expressions import Binding, Column, Literal, cast
from dynamic_tables.syntax.statements import bracketed

_PATCHED_SHARE = 0.02


class TableWriter:
    def __init__(self, session: Session, record: Record, compiled: Compiled, task: Task) -> None:
        self._session, self._store = session, session.table_store(record)
        self._record, self._progress, self._config = record, record.progress, record.definition.config
        self._program, self._plan, self._script = compiled.program, compiled.program.plan, compiled.program.script
        self._expiring, self.frozen = compiled.expiring, compiled.frozen
        self._deleted = 0
        self._task = task
        self.notes: list[Note] = []

    @property
    def columns(self) -> dict[str, Column]:
        """For each of the table's columns, the name that it has in a change. A contract may have set its type."""
        types = {fold(name): type_ for name, type_ in self._progress.columns}
        return {
            name: Column(f"{slug(name)}_{place}_out", types.get(fold(name), output.type))
            for place, (name, output) in enumerate(zip(self._plan.names, self._plan.outputs, strict=True), 1)
        }

    @property
    def written_query(self) -> str:
        return select(["*"], bracketed(self._record.definition.sql))

    @cached_property
    def order(self) -> tuple[str, ...]:
        return clustering(self._config, self._plan)

    def query(self, relation: str) -> str:
        """The table's rows, given a relation of the plan's."""
        pairs = zip(self._plan.names, self._plan.outputs, strict=True)
        return select([f"{output} AS {quote(name)}" for name, output in pairs], relation)

    def merge(self, change: Delta | None) -> Written:
        columns = tuple(self.columns.values())
        if not (net := self._program.settle("result net", columns, self._table_change(change), "the table")):
            return Written()
        self._check_partition_keys(net)
        return self._apply(net)

    def _table_change(self, change: Delta | None) -> Delta | None:
        """Given that of the plan's rows. A key without state loses its rows even if the plan gives it no others."""
        pairs = zip(self.columns.values(), self._plan.outputs, strict=True)
        outputs = [Binding(column, cast(output, column.type)) for column, output in pairs]
        retracted = self._rows_without_state()
        arms = [select([*outputs, SIGN], change.relation), *retracted] if change else retracted
        if not arms:
            return None
        relation = self._script.view("result changes", union_all(arms))
        if retracted or not change:
            return Delta(relation)
        is_settled = self._plan.root.offered <= {binding.value for binding in outputs}
        return Delta(relation, change.inserts_only, change.rows if is_settled else None)

    def _apply(self, net: Delta) -> Written:
        if self._config.cold_after and not net.inserts_only and not isinstance(self._script, Rehearsal):
            self._warm_partitions_of(net)
        dialect, table = self._session.dialect, self._store.table
        self._script.hints[table] = self._hints
        inserted, self._deleted = dialect.apply(self._script, table, self.columns, net, self._plan.collated)
        self._progress.rows += inserted - self._deleted
        return Written(self._for_consumers(net, self._deleted), inserted, self._deleted)

    def create_empty(self) -> Written:
        return self._overwrite(f"{self.written_query} LIMIT 0", keep_definition=False)

    def rebuild(self, query: str, how: Rebuild, diff: Diff) -> Written:
        """`diff` says when consumers get the net change."""
        carry_over = CarryOver(self._session, self._script, self._record, self.frozen, self._task)
        if how.frozen_rows == "stay":
            self._check_partition_keys()
            carry_over.check_thaw()
            written = self._rebuild_active_rows(query)
            written = (
                written if diff != "never" else replace(written, change=Unknown(f"{self._record.name} was rebuilt"))
            )
        else:
            written = self._rebuild_all_rows(
                query, carry_over.kept_rows() if how.frozen_rows != "none" else None, how, diff
            )
        self._check_partition_keys()
        self.notes += carry_over.notes
        self._progress.storage.built_by = None
        return written

    def _rebuild_active_rows(self, query: str) -> Written:
        """And those that were thawed, in place."""
        script, table, thawed = self._script, self._store.table, self._task.thawed
        region = f"({self.frozen.is_active} OR {thawed or 'FALSE'})"
        fresh = script.gather("rebuilt", self._with_frozen_rows(query, thawed or "FALSE"))
        self._store.make_writable(region)
        self._store.forget_kept_rows(region)
        held = script.view("active", select(["*"], table, region))
        written = self._difference(fresh, held) or Written()
        if thawed:
            added, removed = compare(script, fresh, held, self._progress.columns, self.frozen.is_frozen).counts()
            summary = f"removed {counted(removed, 'frozen row')} that the query does not give, and added {added:,}"
            self.notes.append(Note(summary, is_warning=removed > added))
        if written.change:
            self._deleted = script.write(f"DELETE FROM {table} WHERE {region}")
            script.write(f"INSERT INTO {table} ({quoted_list(self.columns)}) SELECT * FROM {fresh}")
        self._progress.rows = self._store.count_rows()
        if thawed or self._progress.rows <= ALWAYS_DIFFED_ROWS:
            self._recount_late_rows()
        return written

    def _rebuild_all_rows(self, query: str, kept: Kept | None, how: Rebuild, diff: Diff) -> Written:
        if self.frozen:
            query = self._with_frozen_rows(query, f"NOT {kept.partitions}" if kept else "TRUE")
        query = union_all([query, select(["*"], kept.relation)]) if kept else query
        try:
            written = self._replace_rows(query, diff, how.keeps_definition, how.bulk and how.diff == "never")
        except EngineError as error:
            if not kept or "NOT NULL constraint" not in str(error):
                raise
            raise ConfigError(
                f"it keeps frozen rows that cannot be computed again, with NULL in new columns ({error}). "
                "Leave not_null off those columns until the rows are backfilled."
            ) from None
        self._store.remember_kept_rows(kept.relation if kept else None)
        self._progress.storage.late_rows = 0
        return written

    def _with_frozen_rows(self, query: str, wanted: str) -> str:
        """The plan gives only active rows, so the frozen ones come from the query as written."""
        active = select(["*"], f"({query}) AS active", self.frozen.is_active)
        frozen = select(
            ["*"], f"({self.written_query}) AS frozen", f"{self.frozen.on_table(self.frozen.condition)} AND {wanted}"
        )
        return union_all([active, frozen])

    def _recount_late_rows(self) -> None:
        script, frozen = self._script, self.frozen.is_frozen
        expected = script.gather("frozen now", select(["*"], f"({self.written_query}) AS fresh", frozen))
        late = self._difference(expected, script.view("frozen", select(["*"], self._record.name.sql, frozen)))
        self._progress.storage.late_rows = late.inserted + late.deleted if late else 0

    def _replace_rows(self, query: str, diff: Diff, keep_definition: bool, bulk: bool) -> Written:
        if diff == "never":
            return self._overwrite(query, keep_definition, bulk)
        fresh = self._script.table("rebuilt", query)
        most = max(max(fresh.rows, self._progress.rows) / 2, 2 * ALWAYS_DIFFED_ROWS)
        net = self._difference(fresh.name, self._record.name.sql, float("inf") if diff == "always" else most)
        if net and not net.change:
            return net
        if net and net.net and self._is_worth_patching(net.inserted + net.deleted, keep_definition):
            return self._apply(net.net)
        everything = self._overwrite(select(["*"], fresh.name), keep_definition, bulk=not net)
        return net or everything

    def _difference(self, new: str, old: str, most: float = float("inf")) -> Written | None:
        """Between two relations of the table's columns. None if over `most` rows differ."""
        script, columns = self._script, tuple(self.columns.values())
        new, old = (script.view("rows", select(self._items, relation)) for relation in (new, old))
        differing = self._session.dialect.difference(script, new, old, columns, most)
        if not differing:
            return None
        net = self._program.settle("result net", columns, Delta(differing))
        if not net or not net.rows:
            return Written()
        (deleted,) = script.row(select(["count(*)"], net.relation, f"{SIGN} < 0")) or (0,)
        return Written(self._for_consumers(net, deleted), net.rows - deleted, deleted, net)

    def maintain(self, worked: bool) -> None:
        ttl = self._config.state_ttl
        shrank = bool(self._expiring and ttl and self._progress.has_state and self._expiring.expire(ttl.seconds))
        reshaped = self._store.needs_layout
        self._store.maintain(self.order, self._deleted if worked else None, shrank)
        if reshaped:
            self._note_shape()

    @property
    def _hints(self) -> TableHints:
        """It is distinct if it shows every key of its last GROUP BY, and holds them in their own types."""
        node, shown = visible_keys(self._plan) or (None, {})
        keys = tuple(shown.values()) if isinstance(node, Aggregate) and len(shown) == len(node.keys) else None
        is_distinct = keys is not None and not self._record.definition.columns_ddl and not self.frozen
        return TableHints(self._progress.rows, self.order, is_distinct, keys or ())

    @property
    def _items(self) -> list[str]:
        return [f"CAST({quote(name)} AS {column.type}) AS {column}" for name, column in self.columns.items()]

    def _is_worth_patching(self, differing: int, keep_definition: bool) -> bool:
        is_large = self._progress.rows > ALWAYS_DIFFED_ROWS
        is_plain = keep_definition and not (self._store.needs_layout or self._config.cold_after or self._config.indexes)
        return is_large and is_plain and differing < _PATCHED_SHARE * self._progress.rows

    def _overwrite(self, query: str, keep_definition: bool, bulk: bool = False) -> Written:
        # While most rows change on every refresh, an order that nobody asked for is not worth its sort.
        order = self.order if self._config.cluster_by or not bulk else ()
        before, reshaped = self._progress.rows, self._store.needs_layout
        self._progress.rows = self._store.overwrite(self._script.complete(query), order, keep_definition)
        if reshaped or not keep_definition:
            self._note_shape()
        cause = f"{self._record.name} was rebuilt for a bulk change" if bulk else f"{self._record.name} was rebuilt"
        return Written(Unknown(cause, bulk), self._progress.rows, before)

    def _note_shape(self) -> None:
        inspector, name = self._session.inspector, self._record.name
        found = inspector.find(name.key)
        self._progress.fingerprint = found.fingerprint if found else ""
        self._progress.columns = [list(column) for column in inspector.describe(f"SELECT * FROM {name.sql}")]

    def _for_consumers(self, net: Delta, deleted: int) -> SourceDelta:
        relation = f"({self._script.complete(select(['*'], net.relation))}) AS published"
        names = {name: column.name for name, column in self.columns.items()}
        return SourceDelta(SourceRows(relation, names), net.rows or 0, inserts_only=not deleted, is_net=True)

    def _check_partition_keys(self, change: Delta | None = None) -> None:
        """Of a change, or of the whole table."""
        columns = {name: (c if change else Literal(quote(name)), c.type) for name, c in self.columns.items()}
        check_partition_keys(self._script, self._config, change.relation if change else self._store.table, columns)

    def _rows_without_state(self) -> list[str]:
        """The retraction of what the table holds for keys whose state had expired."""
        if not self._expiring or not self._expiring.revived:
            return []
        keys = [Equality(Literal(quote(name)), key, null_safe=True) for key, name in self._expiring.names.items()]
        held = self._session.dialect.matches(Probe(self._expiring.revived, tuple(keys)))
        active = self.frozen.is_active
        return [select([*self._items, f"-1 AS {SIGN}"], self._record.name.sql, f"{held} AND {active}")]

    def _warm_partitions_of(self, net: Delta) -> None:
        name = column_named("partition_by", self._config.partition_by or "", self.columns)
        deleted = self._script.complete(select([self.columns[name]], net.relation, f"{SIGN} < 0"))
        self._store.make_writable(f"{quote(name)} IN ({deleted})")
