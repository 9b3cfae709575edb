"""The dynamic tables and their edges, as the catalog had them at one moment."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TypeVar

from dynamic_tables.catalog.records import Record
from dynamic_tables.catalog.tracking import Tracking
from dynamic_tables.cron import Cron
from dynamic_tables.definition import DbtInput
from dynamic_tables.durations import Duration
from dynamic_tables.names import TableName

T = TypeVar("T")
Edges = Mapping[T, Iterable[T]]


class Graph:
    def __init__(
        self,
        records: Iterable[Record] = (),
        sources: Mapping[tuple[str, str], Tracking] | None = None,
        state_bytes: Mapping[TableName, int] | None = None,
    ) -> None:
        by_name = {record.name: record for record in sorted(records, key=lambda record: record.name.key)}
        self.parents = {name: [each for each in record.upstream if each in by_name] for name, record in by_name.items()}
        self.records = {
            name: by_name[name] for name in parents_first({name: record.inputs for name, record in by_name.items()})
        }
        """Parents first."""
        self.children = reversed_edges(self.parents)
        self.sources = sources or {}
        """By database and id."""
        self.state_bytes = state_bytes or {}
        self.held_wal: Mapping[str, int | None] = {}
        """The bytes that each replication slot holds. Measured with `state_bytes`."""
        self.isolated = frozenset(
            name for name, record in by_name.items() if record.definition.config.computing_resource == "isolated"
        )

    def in_order(self, names: Collection[TableName]) -> list[TableName]:
        return [name for name in self.records if name in names]

    def needs_dbt(self) -> dict[TableName, tuple[DbtInput, ...]]:
        """Each table's inputs that only a dbt run can update, its ancestors' included."""
        found: dict[TableName, tuple[DbtInput, ...]] = {}
        for name, record in self.records.items():
            inherited = (each for parent in self.parents[name] for each in found.get(parent, ()))
            own = record.definition.origin.needs_dbt if record.definition.origin else ()
            found[name] = tuple({each.unique_id: each for each in (*inherited, *own)}.values())
        return found

    def crons(self) -> dict[TableName, tuple[Cron, ...]]:
        """Each table's own, and those of the dependents that bring it along."""
        found: dict[TableName, tuple[Cron, ...]] = {}
        for name, record in reversed(self.records.items()):
            inherited = (cron for child in self.children[name] for cron in found.get(child, ()))
            found[name] = tuple(dict.fromkeys(filter(None, [record.definition.cron, *inherited])))
        return found

    def slots(self, name: TableName) -> dict[str, int | None]:
        """The part of `held_wal` for the sources that a table reads itself, and for those that no table does."""
        return {slot: size for slot, size in self.held_wal.items() if name in self._slot_readers.get(slot, [name])}

    @cached_property
    def _slot_readers(self) -> dict[str, set[TableName]]:
        readers: dict[str, set[TableName]] = {}
        for name, record in self.records.items():
            for each in record.inputs:
                source = self.sources.get((name.database, each.identifier(name.database)))
                if source and source.replication:
                    readers.setdefault(source.replication.slot, set()).add(name)
        return readers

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


def reachable(
    start: Iterable[T],
    edges: Edges[T] | Callable[[T], Iterable[T]],
    avoiding: Collection[T] = (),
    depth: float = float("inf"),
) -> set[T]:
    """`start`, and all that the edges lead to from it."""
    ends_of = edges if callable(edges) else lambda name: edges.get(name, ())
    reached = set(start)
    frontier = set(reached)
    while frontier and depth > 0:
        frontier = {end for name in frontier for end in ends_of(name) if end not in avoiding} - reached
        reached |= frontier
        depth -= 1
    return reached


def reversed_edges(edges: Edges[T]) -> dict[T, list[T]]:
    starts: dict[T, list[T]] = {name: [] for name in edges}
    for name, ends in edges.items():
        for end in ends:
            starts.setdefault(end, []).append(name)
    return starts


def parents_first(inputs: Edges[TableName]) -> list[TableName]:
    """Depth first, so that a table stands near its parents. A cycle, which an edited view can close, is passed over."""
    ordered: list[TableName] = []
    seen: set[TableName] = set()
    path: list[tuple[TableName | None, Iterator[TableName]]] = [(None, iter(inputs))]
    while path:
        name, above = path[-1]
        if parent := next((each for each in above if each in inputs and each not in seen), None):
            seen.add(parent)
            path.append((parent, iter(inputs[parent])))
        else:
            path.pop()
            ordered += [name] if name else []
    return ordered
