"""Gathers the facts about one table and its sources that `decide` goes by."""

from __future__ import annotations

from dataclasses import dataclass, replace

from dynamic_tables.catalog.progress import Cursor
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.feed import Unknown
from dynamic_tables.engines.session import Session
from dynamic_tables.engines.table_store import TableStore
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.formatting import counted
from dynamic_tables.plan.operators import Source
from dynamic_tables.plan.plan import Plan
from dynamic_tables.refresh.access import Transaction
from dynamic_tables.refresh.cost import CostModel, Workload
from dynamic_tables.refresh.decide import Facts, Forced, reason_to_rebuild
from dynamic_tables.refresh.past import is_as_built
from dynamic_tables.rules.changes import SIGN, Reach, SourceDelta
from dynamic_tables.rules.extents import rows_paired_with_clock
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import Column, cast, listed

_NETTED_ROWS = 100_000


@dataclass(frozen=True)
class Observation:
    facts: Facts
    changes: dict[Source, SourceDelta]
    sizes: dict[Source, int]
    cursors: dict[str, Cursor | None]
    """Where the table stands once it has taken the changes."""
    clock: str | None


def table_facts(transaction: Transaction, record: Record, plan: Plan, forced: Forced | None = None) -> Facts:
    """What can be told without reading a source."""
    session, progress = transaction.session, record.progress
    planned = [[name, type_] for name, type_ in plan.described]
    freezes_rows = record.definition.config.freezes_rows
    consumers = transaction.catalog.consumers(record.id)
    return Facts(
        refresh_mode=record.definition.config.refresh_mode,
        plan_mode=plan.mode,
        plan_reasons=plan.reasons,
        has_state=progress.has_state,
        has_same_columns=planned == progress.columns and not record.definition.columns_ddl and not plan.collated,
        has_incremental_consumer=any(each.definition.config.refresh_mode == "incremental" for each in consumers),
        freezes_rows=freezes_rows,
        froze_rows=progress.storage.built_by is not None,
        is_as_built=freezes_rows and is_as_built(session, record, plan),
        forced=forced,
        pending=progress.pending,
        damage=_damage(session, session.table_store(record)) if progress.filled else progress.pending,
        reads_untracked=plan.untracked,
        was_bulk=progress.costs.was_bulk,
    )


def observe(transaction: Transaction, record: Record, plan: Plan, facts: Facts) -> Observation:
    """Adds what changed in the sources."""
    session = transaction.session
    readings = {source: transaction.feed.read(record, source, list(names)) for source, names in plan.sources.items()}
    changes = {source: each.change for source, each in readings.items() if isinstance(each.change, SourceDelta)}
    unknown = tuple(each.change for each in readings.values() if isinstance(each.change, Unknown))
    sizes = {source: each.total_rows for source, each in readings.items()}
    clock = _read_clock(session, plan)
    clock_moved = clock != record.progress.clock
    if not (reason_to_rebuild(facts) or unknown or clock_moved or plan.untracked):
        smallest_first = sorted(changes.items(), key=lambda item: item[1].count)
        if all(_nets_to_nothing(session, plan.sources[source], change) for source, change in smallest_first):
            changes = {}
    facts = replace(
        facts,
        changed_rows={str(source): change.count for source, change in changes.items()},
        unknown=unknown,
        clock_moved=clock_moved,
        estimate=CostModel(record.progress.costs).estimate(_workload(plan, changes, sizes, clock_moved)),
    )
    cursors: dict[str, Cursor | None] = {s.identifier(session.database): each.cursor for s, each in readings.items()}
    seen = Observation(facts, changes, sizes, cursors, clock)
    if not facts.has_state and (rows := record.progress.costs.reached_rows):
        return with_reach(seen, record, Reach(rows, "recent changes reached many more rows than they changed"))
    return seen


def with_reach(seen: Observation, record: Record, reach: Reach) -> Observation:
    """Adds rows that an operator computes again to the estimate."""
    facts = seen.facts
    estimate = CostModel(record.progress.costs).estimate(facts.estimate.work.reaching(reach.rows))
    return replace(seen, facts=replace(facts, estimate=estimate, reached=(*facts.reached, reach.reason)))


def _damage(session: Session, store: TableStore) -> str | None:
    """What someone else has visibly done to the table."""
    name, progress = store.record.name, store.record.progress
    if missing := store.missing_files():
        raise DynamicTableError(
            f"its cold file {missing[0].path} is missing{f', as are {len(missing) - 1} more' * (len(missing) > 1)}. "
            f"Put back what is missing, or give up its {counted(sum(file.rows for file in missing), 'row')} "
            "with `dbt-dynamic refresh --full`, which keeps all others."
        )
    if not (found := session.inspector.find(name.key)):
        return "the table was missing"
    if found.fingerprint != progress.fingerprint:
        return "the table was replaced or altered by hand"
    if not session.is_untouched(name) and store.rows_as_found() != progress.rows:
        return "drift: rows were added to the table, or deleted from it, by hand"
    return None


def _read_clock(session: Session, plan: Plan) -> str | None:
    values = listed(cast(value, "VARCHAR") for value in plan.clock)
    return repr(session.fetch(f"SELECT {values}")) if values else None


def _workload(plan: Plan, changes: dict[Source, SourceDelta], sizes: dict[Source, int], clock_moved: bool) -> Workload:
    parts = [(change.count, sizes[source]) for source, change in changes.items()]
    if clock_moved:
        parts.append((rows_paired_with_clock(plan, sizes), max(sizes.values(), default=0)))
    share = max((changed / max(rows, changed, 1) for changed, rows in parts), default=0.0)
    return Workload(sum(changed for changed, _ in parts), sum(sizes.values()), share)


def _nets_to_nothing(session: Session, types: dict[str, str], change: SourceDelta) -> bool:
    """As when only other tables' columns changed, or a row came and went."""
    if change.inserts_only or change.is_net_over(types) or change.count % 2 or change.count > _NETTED_ROWS:
        return False
    script = Script(session)
    columns = {name: Column(f"read_{place}", type_) for place, (name, type_) in enumerate(types.items())}
    items = [f"{change.rows.column(name)} AS {column}" for name, column in columns.items()]
    signed = script.view("read columns", select([*items, SIGN], change.rows.relation))
    return session.dialect.nets_to_nothing(script, signed, tuple(columns.values()))
