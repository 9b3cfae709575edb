"""For the commands: an idle runner knows that tables are fresher than the catalog says."""

from __future__ import annotations

from pathlib import Path

from dynamic_tables.engines.engine import Engine
from dynamic_tables.refresh.access import read_graph
from dynamic_tables.refresh.operations import store_times
from dynamic_tables.reports.status import TableStatus, table_statuses, with_times
from dynamic_tables.runner.status_file import StatusFile


def read_statuses(engine: Engine, home: Path | None = None, with_sizes: bool = False) -> list[TableStatus]:
    graph, runner = read_graph(engine, with_sizes), home and StatusFile(home).read()
    return with_times(table_statuses(graph), runner.confirmed_times(graph) if runner else {})


def store_confirmed_times(engine: Engine, home: Path | None) -> None:
    """Before a refresh, so that its lag counts from when a runner last found the table current."""
    if runner := home and StatusFile(home).read():
        store_times(engine, runner.confirmed_times(read_graph(engine)))
