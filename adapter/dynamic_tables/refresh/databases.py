"""A transaction writes to one database, so a graph that spans several takes several rounds."""

from __future__ import annotations

import itertools
from dataclasses import replace

from dynamic_tables.catalog.access import all_records
from dynamic_tables.catalog.catalog import inputs_of, not_dynamic
from dynamic_tables.engines.base import Engine
from dynamic_tables.names import fold
from dynamic_tables.refresh.round import Request, run_round
from dynamic_tables.results import Outcome


def run_rounds(engine: Engine, request: Request) -> Outcome:
    databases = engine.databases()
    if len(databases) == 1 and all(name.key[0] == fold(databases[0]) for name in request.tables or ()):
        return run_round(engine, databases[0], request)
    records = all_records(engine)
    named = set(records if request.tables is None else request.tables)
    if unknown := named - records.keys():
        raise not_dynamic(unknown.pop())
    needed = set(named)
    for record in reversed(records.values()):
        needed.update(inputs_of(record) if record.name in needed else ())
    outcome, done = Outcome(), list(request.fresh)
    ordered = (name for name in records if name in needed and name not in request.fresh)
    for (database, asked), names in itertools.groupby(ordered, key=lambda n: (n.database, n in named)):
        tables = list(names)
        part = replace(request, tables=tables, fresh=tuple(done))
        found = run_round(engine, database, part if asked else replace(part, full=False, step=None))
        outcome.results += found.results
        outcome.failures |= found.failures
        outcome.waiting |= found.waiting
        done += tables
    return outcome
