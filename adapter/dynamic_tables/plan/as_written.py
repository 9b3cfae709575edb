"""The plan of last resort: the user's text as one operator."""

from __future__ import annotations

from dynamic_tables.errors import EngineError, Interrupted, PlanningAborted
from dynamic_tables.names import TableName
from dynamic_tables.plan.binder.query import Binder
from dynamic_tables.plan.binder.scope import Context
from dynamic_tables.plan.inspector import Described, Found, Inspector
from dynamic_tables.plan.limits import MAX_CHARACTERS
from dynamic_tables.plan.operators import Opaque, Operator, Scan, Source
from dynamic_tables.plan.plan import Plan
from dynamic_tables.syntax.queries import Verbatim
from dynamic_tables.syntax.statements import tables_named


def plan_as_written(
    inspector: Inspector, sql: str, described: Described, reason: str, verbatim: Verbatim | None, tracked: bool
) -> Plan:
    """Its inputs put its parents first. If `tracked`, it also rests while none of them changes."""
    try:
        binder = Binder(inspector)
        inputs, untracked = _inputs(binder, sql, verbatim, tracked) if verbatim else (_scans_by_name(binder, sql), True)
        inspector.value("SELECT 1")
    except EngineError:
        raise PlanningAborted(reason) from None
    columns = binder.builder.columns(described)
    root = Opaque(inputs=inputs, sql=sql, reason=reason, untracked=untracked, produced=columns, columns=columns)
    names = tuple(name for name, _ in described)
    return Plan(root, columns, names, tuple(binder.dependencies), collated=True, as_written=reason)


def _inputs(binder: Binder, sql: str, verbatim: Verbatim, tracked: bool) -> tuple[tuple[Operator, ...], bool]:
    """Those that can be found, and whether it may read anything else."""
    inputs: tuple[Operator, ...] = ()
    try:
        inputs = tuple(binder.tables.read(parts, Context())[0].node for parts in verbatim.tables())
        return inputs, not tracked or binder.reads_unseen(verbatim)
    except Interrupted:
        raise
    except Exception:  # Whatever stopped the planner may stop this too.
        pass
    return inputs or _scans_by_name(binder, sql), True


def _scans_by_name(binder: Binder, sql: str) -> tuple[Operator, ...]:
    """For a query that cannot be parsed or bound, so that the dynamic tables which it reads still go first."""
    found: dict[TableName, Found] = {}
    texts: list[tuple[str, TableName | None]] = [(sql, None)] if len(sql) <= MAX_CHARACTERS else []
    for text, view in texts:
        for parts in tables_named(text):
            if (relation := binder.inspector.find(parts, view)) and relation.name not in found:
                found[relation.name] = relation
                texts += [(relation.view_sql, relation.name)] if relation.view_sql else []
    tables = (each.name for each in found.values() if each.view_sql is None)
    return tuple(Scan(source=Source(name), names=(), columns=()) for name in tables)
