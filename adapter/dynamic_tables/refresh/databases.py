"""A transaction writes to one database, so a graph that spans several takes several rounds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from dynamic_tables.catalog.catalog import not_dynamic
from dynamic_tables.catalog.graph import reachable
from dynamic_tables.engines.engine import Engine
from dynamic_tables.names import TableName, fold
from dynamic_tables.refresh.access import read_graph
from dynamic_tables.refresh.attempts import run_round
from dynamic_tables.refresh.request import Request
from dynamic_tables.refresh.round import OnStart
from dynamic_tables.results import Outcome


def run_rounds(engine: Engine, request: Request, on_start: OnStart | None = None) -> Outcome:
    databases = engine.databases()
    if len(databases) == 1 and all(name.key[0] == fold(databases[0]) for name in request.tables or ()):
        return run_round(engine, databases[0], request, on_start)
    graph = read_graph(engine)
    named = set(graph.records if request.tables is None else request.tables)
    if unknown := named - graph.records.keys():
        raise not_dynamic(unknown.pop())
    needed = reachable(named, graph.parents, avoiding=request.fresh)
    parents = {name: [parent for parent in graph.parents[name] if parent in needed] for name in graph.in_order(needed)}
    outcome, done = Outcome(), list(request.fresh)
    blockers: dict[TableName, TableName] = {}
    for batch in _batches(parents):
        for name in batch:
            if blocker := next(filter(None, map(blockers.get, parents[name])), None):
                blockers[name] = outcome.blockers[name] = blocker
        if not (tables := [name for name in batch if name not in blockers]):
            continue
        asked, ancestors = [name for name in tables if name in named], [name for name in tables if name not in named]
        abroad = {p for name in tables for p in graph.parents[name] if p.key[0] != name.key[0]}
        latest = read_graph(engine).records if abroad else {}
        times = {name: record.data_time for name, record in latest.items() if name in abroad}
        part = replace(request, tables=asked, ancestors=ancestors, fresh=tuple(done), elsewhere=times)
        found = run_round(engine, tables[0].database, part, on_start)
        outcome.add(found)
        refreshed = {result.table for result in found.results}
        blockers |= {name: found.blockers.get(name, name) for name in tables if str(name) not in refreshed}
        done += tables
    return outcome


def _batches(parents: Mapping[TableName, list[TableName]]) -> Iterator[list[TableName]]:
    """A database takes one round, and so one snapshot, unless two databases read each other. `parents` is in order."""
    left = dict(parents)
    while left:
        ready: dict[str, dict[TableName, None]] = defaultdict(dict)
        incomplete: set[str] = set()
        seen: set[TableName] = set()
        for name, above in left.items():
            here = ready[name.key[0]]
            if all(parent in here for parent in seen.intersection(above)):
                here[name] = None
            else:
                incomplete.add(name.key[0])
            seen.add(name)
        database = min((key for key in ready if ready[key]), key=incomplete.__contains__)
        yield list(ready[database])
        left = {name: above for name, above in left.items() if name not in ready[database]}
