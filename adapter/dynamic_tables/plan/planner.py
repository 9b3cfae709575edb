"""The planning pipeline."""

from __future__ import annotations

from dynamic_tables.errors import EngineError, Interrupted, Unsupported
from dynamic_tables.plan.as_written import plan_as_written
from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.binder.query import Binder
from dynamic_tables.plan.binder.scope import Context
from dynamic_tables.plan.inspector import Described, Inspector
from dynamic_tables.plan.limits import TooLarge, check_length
from dynamic_tables.plan.operators import inputs_first
from dynamic_tables.plan.passes.early_totals import total_before_joins
from dynamic_tables.plan.passes.fuse import fuse
from dynamic_tables.plan.passes.picked_rows import pick_rows
from dynamic_tables.plan.passes.prune import prune
from dynamic_tables.plan.passes.renumber import renumber
from dynamic_tables.plan.passes.running_totals import use_running_totals
from dynamic_tables.plan.passes.selective_joins import store_selective_joins
from dynamic_tables.plan.passes.stores import add_stores
from dynamic_tables.plan.passes.unpartitioned_windows import split_unpartitioned_windows
from dynamic_tables.plan.passes.variances import spell_out_variances
from dynamic_tables.plan.plan import Plan
from dynamic_tables.recursion import deep_recursion
from dynamic_tables.syntax.queries import OnlyAsWritten, Query
from dynamic_tables.syntax.statements import bracketed


@deep_recursion()
def plan_query(inspector: Inspector, sql: str, known_obstacle: str | None = None) -> Plan:
    """Plans any query that the engine runs. Raises EngineError for one that it does not.

    Raises PlanningAborted if trying ended the transaction. Its message is the `known_obstacle` for the next attempt.
    """
    described = inspector.describe(f"SELECT * FROM {bracketed(sql)}")
    if known_obstacle:
        return plan_as_written(inspector, sql, described, known_obstacle, None, tracked=False)
    query = None
    try:
        check_length(sql)
        query = inspector.parse(sql)
        return _plan(inspector, sql, query, described)
    except OnlyAsWritten as cause:
        return plan_as_written(inspector, sql, described, str(cause), cause.stand_in, tracked=True)
    except Interrupted:
        raise
    except (Unsupported, TooLarge, EngineError) as cause:
        reason = str(cause)
    except RecursionError:
        reason = "it is nested past the limit of the planner"
    except Exception as fault:
        # The engine accepted the query, so a gap in the planner must not refuse it.
        reason = f"the planner failed on it ({fault!r}); please report this"
    return plan_as_written(inspector, sql, described, reason, query.verbatim if query else None, tracked=False)


def _plan(inspector: Inspector, sql: str, query: Query, described: Described) -> Plan:
    binder = Binder(inspector)
    builder = binder.builder
    binder.notice_collation(sql)
    relation = binder.query(query, Context())
    outputs = relation.columns
    if relation.node.outer or [column.type for column in outputs] != [type_ for _, type_ in described]:
        raise Unsupported("the planner and the engine disagree about its columns")

    root = prune(relation.node, outputs)
    if marks.find((part for node in inputs_first(root) for part in node.children()), marks.Mark):
        raise Unsupported("an aggregate, a window or a subquery stands where it cannot be planned")
    root = spell_out_variances(root, builder)
    root = pick_rows(root, builder)
    root = use_running_totals(root, builder)
    root = prune(root, outputs)
    root = fuse(root)
    if inspector.takes_cheaper_plans():
        root = split_unpartitioned_windows(root, builder)
        root = total_before_joins(root, builder)
        root = store_selective_joins(root, builder)
        root = prune(root, outputs)
        root = fuse(root)
    root = add_stores(root)
    root = prune(root, outputs)
    root, outputs = renumber(root, outputs)
    return Plan(root, outputs, tuple(name for name, _ in described), tuple(binder.dependencies), builder.collated)
