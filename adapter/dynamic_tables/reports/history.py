"""Past refreshes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from dynamic_tables.engines.engine import Engine
from dynamic_tables.names import TableName
from dynamic_tables.refresh.access import reading
from dynamic_tables.results import RefreshResult


def history(
    engine: Engine, names: Collection[TableName] | None, limit: int, of_each: int | None = None
) -> list[RefreshResult]:
    """Newest first. None stands for all tables. With `of_each`, busy tables do not crowd out a quiet one."""
    results = []
    for database in engine.databases():
        with reading(engine, database) as (_, catalog):
            ids = [record.id for record in catalog.tables.values() if names is None or record.name in names]
            found = catalog.store.history(ids, limit, of_each or limit)
            results += [replace(result, database=database) for result in found]
    return sorted(results, key=lambda result: -result.started_at)[:limit]
