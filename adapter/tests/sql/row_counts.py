"""The work of a refresh, by the engine's own count of rows."""

import json
from collections import Counter

import pytest

from dynamic_tables.engines.duckdb.session import DuckDBSession
from dynamic_tables.refresh.execute import TableRefresh


def rows_in(operator):
    return operator.get("intermediate_rows", 0) + sum(map(rows_in, operator.get("children", ())))


def counted_refresh(tables):
    """For each table: its action, the rows that all operators produced, and the rows inserted and deleted."""
    processed, current = Counter(), []
    fetch, run = DuckDBSession.fetch, TableRefresh.run

    def profiled_fetch(session, sql, parameters=()):
        rows = fetch(session, sql, parameters)
        if current and "duckdb_" not in sql:
            profile = json.loads(session.connection.get_profiling_information(format="json"))
            processed[current[0]] += sum(map(rows_in, profile.get("operator", ())))
        return rows

    def profiled_run(refresh, *demands):
        refresh._session.connection.execute("pragma enable_profiling = 'no_output'")
        current.append(refresh._record.name.name)
        result = run(refresh, *demands)
        current.clear()
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DuckDBSession, "fetch", profiled_fetch)
        patch.setattr(TableRefresh, "run", profiled_run)
        results = {result.table.removeprefix("main."): result for result in tables.refresh()}
    return {name: (r.action, processed[name], r.rows_inserted, r.rows_deleted) for name, r in results.items()}
