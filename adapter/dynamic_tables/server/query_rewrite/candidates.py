"""The tables that may answer queries, as the last round left the catalog."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.codec import APPEND_ONLY, MIRROR
from dynamic_tables.catalog.graph import Graph, reachable
from dynamic_tables.catalog.records import Record
from dynamic_tables.names import TableName
from dynamic_tables.reports.status import TableStatus, table_statuses
from dynamic_tables.scheduler.eligibility import Eligibility
from dynamic_tables.server.query_rewrite.refusal import Refusal


@dataclass(frozen=True)
class Lineage:
    """A table, and the dynamic tables between it and those that a query reads."""

    records: tuple[Record, ...]

    @property
    def table(self) -> Record:
        return self.records[0]

    @cached_property
    def revisions(self) -> tuple[str, ...]:
        return tuple(record.entry.revision for record in self.records)

    def subject(self, record: Record) -> str:
        """For a refusal."""
        return "it" if record is self.table else f"its input {record.name}"


class Candidates:
    def __init__(self, catalogs: Iterable[Catalog]) -> None:
        self._catalogs = {catalog.database: catalog for catalog in catalogs}
        self._records = {name: record for each in self._catalogs.values() for name, record in each.tables.items()}
        offered = (record for record in self._records.values() if record.definition.config.query_rewrite)
        self.tables = sorted(offered, key=lambda record: (record.progress.rows, record.name.key))
        """The smallest first."""

    @cached_property
    def version(self) -> int:
        """Changes with any table's definition or plan."""
        return hash(frozenset(record.entry.revision for record in self._records.values()))

    @cached_property
    def statuses(self) -> dict[TableName, TableStatus]:
        return {status.name: status for status in table_statuses(self._graph)}

    def catches_up(self, table: Record) -> bool:
        """Whether a read first gives it every change to the tables above it, however old its rows are."""
        if not table.definition.config.is_immediate:
            return False
        ancestry = reachable([table.name], self._graph.parents)
        records = [self._records[name] for name in ancestry]
        methods = {self._capture_method(record, source) for record in records for source in record.inputs}
        return MIRROR not in methods and ancestry.isdisjoint(self._unscheduled)

    def lineage(self, table: Record, read: Collection[TableName]) -> Lineage:
        """Refuses a table that does not come from exactly the tables that are `read`, or may not equal its query."""
        records, reached = [table], set()
        for record in records:
            for source in self._sources(record):
                parent = self._records.get(source)
                if source in read:
                    reached.add(source)
                elif not parent or source.database != table.name.database:
                    raise Refusal(f"it reads {source}, and the query does not", is_for_any_constants=True)
                elif parent not in records:
                    records.append(parent)
        if others := set(read) - reached:
            raise Refusal(f"the query reads {min(map(str, others))}, and it does not", is_for_any_constants=True)
        lineage = Lineage(tuple(records))
        for record in records:
            if obstacle := self._obstacle(record):
                raise Refusal(f"{lineage.subject(record)} {obstacle}", is_for_any_constants=True)
        if table.definition.config.cold_after:
            raise Refusal("it has a cold tier", is_for_any_constants=True)
        parents = filter(None, map(self._records.get, read))
        immediate = [parent.name for parent in parents if parent.definition.config.is_immediate]
        if immediate and not table.definition.config.is_immediate:
            raise Refusal(f"it may lag, and {immediate[0]} may not", is_for_any_constants=True)
        return lineage

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self._records.values())

    @cached_property
    def _unscheduled(self) -> set[TableName]:
        return Eligibility(self._graph, time.time()).unscheduled

    def _capture_method(self, reader: Record, source: TableName) -> str | None:
        catalog = self._catalogs[reader.name.database]
        tracking = catalog.sources.get(source.identifier(catalog.database))
        return tracking.method if tracking else None

    def _sources(self, record: Record) -> Iterator[TableName]:
        if not record.plan:
            raise Refusal(f"{record.name} has not been built yet")
        for source in record.plan.sources:
            if not source.table:
                raise Refusal(f"it reads {source}, and the query does not", is_for_any_constants=True)
            yield source.table

    def _obstacle(self, record: Record) -> str | None:
        plan = record.plan
        assert plan
        if record.definition.config.freezes_rows:
            return "freezes rows"
        if plan.clock or plan.untracked:
            return "reads the clock, or something else that changes unseen"
        if plan.as_written:
            return f"runs as written: {plan.as_written}"
        for source in record.inputs:
            if self._capture_method(record, source) == APPEND_ONLY:
                return f"would miss an update to {source}, which is append_only"
        return None
