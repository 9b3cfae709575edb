"""The immediate tables of a served database: which are behind, and the thread that catches them up."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from dynamic_tables.catalog.graph import Graph, reachable
from dynamic_tables.engines.duckdb.served.commits import Commits
from dynamic_tables.engines.duckdb.served.database import ServedDatabase
from dynamic_tables.engines.registrations import PACKAGE_SCHEMA
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName
from dynamic_tables.refresh.access import read_graph
from dynamic_tables.refresh.databases import run_rounds
from dynamic_tables.refresh.request import Request
from dynamic_tables.results import Outcome
from dynamic_tables.scheduler.eligibility import Eligibility

Errors = dict[TableName, str]
# Of any database: a write to it is known by its name alone.
_REGISTRY = TableName("", PACKAGE_SCHEMA, "models")


@dataclass(frozen=True)
class _Definitions:
    graph: Graph
    inputs: dict[TableName, frozenset[TableName] | None]
    """For each immediate table, every table above it. None where its plan does not tell."""
    version: int
    read_at: int


class ImmediateTables:
    def __init__(self, database: ServedDatabase) -> None:
        self._engine, self._sources = database.engine.on(), database.write_detector
        self._commits: Commits = self._sources.commits
        self._known = _Definitions(Graph(), {}, -1, 0)
        self._reading = threading.Lock()
        # One thread, so that reads which wait together share a round, and a client can stop waiting.
        self._worker = ThreadPoolExecutor(1, "dynamic-tables-immediate")

    @property
    def graph(self) -> Graph:
        return self._definitions().graph

    @property
    def names(self) -> Collection[TableName]:
        return self._definitions().inputs.keys()

    def behind(self) -> set[TableName]:
        """Those that may lack a write which has been acknowledged."""
        # In this order, a round that changes a plan is never counted against the inputs of the earlier plan.
        refreshed_at, inputs = self._sources.refreshed_at, self._definitions().inputs
        return {
            name
            for name, tables in inputs.items()
            if name not in refreshed_at or self._commits.has_changed(tables, refreshed_at[name])
        }

    def catch_up(self, names: Collection[TableName]) -> Future[Errors]:
        return self._worker.submit(self._refresh, names, self._commits.count)

    def close(self) -> None:
        last = self._worker.submit(lambda: None)
        # An interrupt that falls between two statements is lost.
        while wait([last], 0.1).not_done:
            self._engine.cancel()
        self._worker.shutdown()

    def _refresh(self, asked: Collection[TableName], asked_at: int) -> Errors:
        done, behind = self._sources.refreshed_at, self.behind()
        if not (names := [name for name in asked if name in behind and done.get(name, -1) < asked_at]):
            return {}
        began_at, unscheduled = self._commits.count, Eligibility(self.graph, time.time()).unscheduled
        try:
            outcome = run_rounds(self._engine, Request(names, fresh=unscheduled, skip_suspended=True, log_idle=False))
        except DynamicTableError as error:
            return dict.fromkeys(names, str(error))
        finally:
            self._sources.note_round()
        refreshed = {(result.database, result.table) for result in outcome.results}
        errors = {name: _cause(name, outcome) for name in names if (name.database, str(name)) not in refreshed}
        self._sources.note_refreshed([name for name in names if name not in errors], began_at)
        return errors

    def _definitions(self) -> _Definitions:
        if not self._is_current(self._known):
            with self._reading:
                if not self._is_current(self._known):
                    version, count = self._sources.definitions_version, self._commits.count
                    graph = read_graph(self._engine)
                    names = [name for name, record in graph.records.items() if record.definition.config.is_immediate]
                    self._known = _Definitions(graph, {name: _inputs(graph, name) for name in names}, version, count)
        return self._known

    def _is_current(self, known: _Definitions) -> bool:
        is_registered = self._commits.was_written(_REGISTRY, known.read_at)
        return known.version == self._sources.definitions_version and not is_registered


def first_error(read: set[TableName], errors: Errors) -> str | None:
    if not (failed := read & errors.keys()):
        return None
    name = min(failed, key=str)
    return f"{name} has target_lag immediate, and could not be refreshed. {errors[name]}"


def _inputs(graph: Graph, name: TableName) -> frozenset[TableName] | None:
    lineage = [graph.records[each] for each in reachable([name], graph.parents)]
    if any(not record.plan or record.plan.untracked for record in lineage):
        return None
    return frozenset(table for record in lineage for table in record.inputs)


def _cause(name: TableName, outcome: Outcome) -> str:
    culprit = outcome.blockers.get(name, name)
    return outcome.errors.get(culprit) or f"{culprit} is suspended. Run `dbt-dynamic resume` on it."
