"""The plan of a table, and a rehearsal of the SQL that builds and maintains it."""

from __future__ import annotations

from dataclasses import replace

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.engine import Engine
from dynamic_tables.engines.feed import Feed
from dynamic_tables.engines.session import Session
from dynamic_tables.formatting import sql_comment
from dynamic_tables.names import TableName, quote
from dynamic_tables.plan.outline import outline
from dynamic_tables.plan.plan import Plan
from dynamic_tables.plan.planner import plan_query
from dynamic_tables.refresh.access import reading_table
from dynamic_tables.refresh.clustering import clustering
from dynamic_tables.refresh.compiled import compile_table
from dynamic_tables.refresh.request import Task
from dynamic_tables.refresh.writer import TableWriter
from dynamic_tables.reports.remedies import FULL_BY_CONFIG, with_advice
from dynamic_tables.results import Explanation
from dynamic_tables.rules.script import Rehearsal, select
from dynamic_tables.syntax.statements import bracketed

_RECENT_REFRESHES = 60
_LEGEND = "_sign is 1 for a row that came and -1 for one that went; an update is both. Netting drops pairs that cancel:"
_DEPENDS_ON_DATA = (
    "This is what runs when a few rows of every source change. A step whose input is empty is skipped, an insert "
    "needs fewer steps, and a large change may be netted at other steps or cause a rebuild. `explain --analyze` "
    "shows a real refresh, with the statements that capture the changes."
)
_COLD = "Before rows are deleted from a cold partition, it is loaded from its file."
_REBUILD = (
    "Compute the table again from its query. A refresh may also sort the rows, or first compare them with the old "
    "ones for the tables that read this one. `explain --analyze` shows a real refresh."
)


def explain(engine: Engine, name: TableName) -> Explanation:
    with reading_table(engine, name) as (session, catalog, record):
        history = catalog.store.history([record.id], _RECENT_REFRESHES, _RECENT_REFRESHES)
        return with_advice(rehearse(session, catalog, record), history)


def rehearse(session: Session, catalog: Catalog, record: Record) -> Explanation:
    """Without advice. The session has the table's settings."""
    plan = record.plan or plan_query(session.inspector, record.definition.sql)
    feed, config = session.feed(catalog), record.definition.config
    merges = plan.mode != "full" and config.refresh_mode != "full"
    reasons = (FULL_BY_CONFIG,) * (config.refresh_mode == "full") + plan.reasons
    return Explanation(
        table=str(record.name),
        mode=plan.mode if merges else "full",
        reasons=reasons,
        plan=outline(plan, with_strategies=config.refresh_mode != "full"),
        sources={str(source): feed.method(source) for source in plan.sources},
        cluster_by=clustering(config, plan),
        sql=record.definition.sql,
        state_sql=_state_sql(session, feed, record, plan) if merges else "",
        merge_sql=_merge_sql(session, feed, record, plan) if merges else _rebuild_sql(record),
        legend=_legend(session),
    )


def _state_sql(session: Session, feed: Feed, record: Record, plan: Plan) -> str:
    script = Rehearsal(session)
    compile_table(session, feed, _stand_in(record), plan, script).program.build()
    return str(script)


def _merge_sql(session: Session, feed: Feed, record: Record, plan: Plan) -> str:
    script, record = Rehearsal(session), _stand_in(record)
    compiled = compile_table(session, feed, record, plan, script)
    changes = {
        source: feed.typical_change(source, list(columns), quote(f"changes of {source}"))
        for source, columns in plan.sources.items()
    }
    sizes = {source: feed.size(source) for source in plan.sources}
    TableWriter(session, record, compiled, Task()).merge(compiled.program.propagate(changes, sizes))
    notes = [_legend(session), _DEPENDS_ON_DATA, session.dialect.rehearsal_note]
    notes += [_COLD] if record.definition.config.cold_after else []
    return "\n".join(sql_comment(note) for note in notes if note) + f"\n\n{script}"


def _rebuild_sql(record: Record) -> str:
    query = select(["*"], bracketed(record.definition.sql))
    return f"{sql_comment(_REBUILD)}\nCREATE OR REPLACE TABLE {record.name.sql} AS\n{query};"


def _legend(session: Session) -> str:
    return f"{_LEGEND} {session.dialect.netting_note}"


def _stand_in(record: Record) -> Record:
    """A rehearsal counts rows that do not exist, so it gets a record of its own."""
    return replace(record, loaded=record.progress)
