"""The plan of a table, and the SQL that builds and maintains it."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace

from dynamic_tables.capture.feed import Feed
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.base import Session
from dynamic_tables.names import quote
from dynamic_tables.plan.outline import outline
from dynamic_tables.plan.plan import Plan
from dynamic_tables.refresh.target import Target
from dynamic_tables.results import Explanation
from dynamic_tables.rules.changes import SourceDelta, SourceRows
from dynamic_tables.rules.program import Program
from dynamic_tables.rules.script import Rehearsal
from dynamic_tables.storage.clustering import clustering

_MERGE_NOTE = "-- As if every source had changed. A step whose input has no changes is skipped.\n"


def explain(session: Session, feed: Feed, record: Record, plan: Plan) -> Explanation:
    state_sql, merge_sql = "", f"CREATE OR REPLACE TABLE {record.name.sql} AS\n{record.definition.sql};"
    if plan.mode != "full" and record.definition.config.refresh_mode != "full":
        building, merging = (Program(plan, record.id, Rehearsal(session), feed.rows) for _ in range(2))
        # A rehearsal counts rows that do not exist, so it gets a record of its own.
        targets = [Target(replace(record, progress=deepcopy(record.progress)), p) for p in (building, merging)]
        building.build()
        changes = {source: SourceDelta(SourceRows(quote(f"changes of {source}")), 1) for source in plan.sources}
        targets[1].merge(merging.propagate(changes))
        state_sql, merge_sql = str(building.script), _MERGE_NOTE + str(merging.script)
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
