"""The plan of a table, and the SQL that builds and maintains it."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace

from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.engine import Engine
from dynamic_tables.engines.feed import Feed
from dynamic_tables.engines.session import Session
from dynamic_tables.names import TableName, quote
from dynamic_tables.plan.outline import outline
from dynamic_tables.plan.plan import Plan
from dynamic_tables.plan.planner import plan_query
from dynamic_tables.refresh.access import reading_table
from dynamic_tables.refresh.clustering import clustering
from dynamic_tables.refresh.compiled import compile_table
from dynamic_tables.refresh.writer import TableWriter
from dynamic_tables.results import Explanation
from dynamic_tables.rules.changes import SourceDelta, SourceRows
from dynamic_tables.rules.script import Rehearsal

_MERGE_NOTE = "-- As if every source had changed. A step whose input has no changes is skipped.\n"


def explain(engine: Engine, name: TableName) -> Explanation:
    with reading_table(engine, name) as (session, catalog, record):
        plan = record.plan or plan_query(session.inspector, record.definition.sql)
        return _explain(session, session.feed(catalog), record, plan)


def _explain(session: Session, feed: Feed, record: Record, plan: Plan) -> Explanation:
    state_sql, merge_sql = "", f"CREATE OR REPLACE TABLE {record.name.sql} AS\n{record.definition.sql};"
    if plan.mode != "full" and record.definition.config.refresh_mode != "full":
        # A rehearsal counts rows that do not exist, so it gets a record of its own.
        record = replace(record, progress=deepcopy(record.progress))
        building, merging = (compile_table(session, feed, record, plan, Rehearsal(session)) for _ in range(2))
        building.program.build()
        changes = {source: SourceDelta(SourceRows(quote(f"changes of {source}")), 1) for source in plan.sources}
        TableWriter(session, record, merging).merge(merging.program.propagate(changes))
        state_sql, merge_sql = str(building.program.script), _MERGE_NOTE + str(merging.program.script)
    return Explanation(
        table=str(record.name),
        mode=plan.mode,
        reasons=plan.reasons,
        plan=outline(plan),
        sources={str(source): feed.method(source) for source in plan.sources},
        cluster_by=clustering(record.definition.config, plan),
        sql=record.definition.sql,
        state_sql=state_sql,
        merge_sql=merge_sql,
    )
