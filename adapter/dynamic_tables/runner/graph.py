"""The dynamic tables of a database and their edges, as the catalog had them at one moment."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Self

from dynamic_tables.api import DynamicTables
from dynamic_tables.catalog.access import reading
from dynamic_tables.catalog.catalog import inputs_of, parents_first
from dynamic_tables.catalog.records import Record, Tracking
from dynamic_tables.durations import Duration
from dynamic_tables.names import TableName


class Graph:
    def __init__(
        self,
        records: Iterable[Record] = (),
        sources: Mapping[tuple[str, str], Tracking] | None = None,
        state_bytes: Mapping[TableName, int] | None = None,
    ) -> None:
        self.records = {record.name: record for record in parents_first(records)}
        self.sources = sources or {}
        """By database and id."""
        self.state_bytes = state_bytes or {}
        self.isolated = frozenset(
            name for name, record in self.records.items() if record.definition.config.computing_resource == "isolated"
        )
        self.inputs = {name: inputs_of(record) for name, record in self.records.items()}
        self.parents = {name: [each for each in inputs if each in self.records] for name, inputs in self.inputs.items()}
        self.children: dict[TableName, list[TableName]] = {name: [] for name in self.records}
        for name, parents in self.parents.items():
            for parent in parents:
                self.children[parent].append(name)

    @classmethod
    def read(cls, tables: DynamicTables, state_bytes: Mapping[TableName, int] | None = None) -> Self:
        """Sizes cost more than all the rest, so they are measured only if none are given."""
        records: list[Record] = []
        sources: dict[tuple[str, str], Tracking] = {}
        sizes = dict(state_bytes or {})
        for database in tables.engine.databases():
            with reading(tables.engine, database) as (_, catalog):
                records += catalog.tables.values()
                sources |= {(database, source_id): each for source_id, each in catalog.sources.items()}
                if state_bytes is None:
                    by_id = catalog.store.state_bytes()
                    sizes |= {name: by_id.get(record.id, 0) for name, record in catalog.tables.items()}
        return cls(records, sources, sizes)

    def in_order(self, names: Collection[TableName]) -> list[TableName]:
        return [name for name in self.records if name in names]

    def own_lag(self, name: TableName) -> float | None:
        lag = self.records[name].definition.config.target_lag
        return lag.seconds if isinstance(lag, Duration) else None

    def is_upstream(self, name: TableName) -> bool:
        return self.records[name].definition.config.target_lag == "upstream"

    def allowed_lags(self) -> dict[TableName, float | None]:
        """A table's own lag. Without one: its slowest parent's if it is `upstream`, else its strictest dependent's."""
        allowed = {name: self.own_lag(name) for name in self.records}
        needed = dict(allowed)
        for name in reversed(self.records):
            needed[name] = min(filter(None, [needed[name], *map(needed.get, self.children[name])]), default=None)
        for name in self.records:
            if self.is_upstream(name):
                allowed[name] = max(filter(None, map(allowed.get, self.parents[name])), default=None)
            allowed[name] = allowed[name] or needed[name]
        return allowed
