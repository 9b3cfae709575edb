"""The planning pipeline."""

from __future__ import annotations

import sys

from dynamic_tables.errors import EngineError, Unsupported
from dynamic_tables.plan.binder.query import Binder
from dynamic_tables.plan.binder.scope import Context
from dynamic_tables.plan.builder import Builder
from dynamic_tables.plan.inspector import Described, Inspector
from dynamic_tables.plan.limits import TooLarge, check_length
from dynamic_tables.plan.operators import Opaque
from dynamic_tables.plan.passes.fuse import fuse
from dynamic_tables.plan.passes.prune import prune
from dynamic_tables.plan.passes.renumber import renumber
from dynamic_tables.plan.passes.running_totals import use_running_totals
from dynamic_tables.plan.passes.stores import add_stores
from dynamic_tables.plan.plan import Plan

# Expressions are walked recursively, and generated SQL nests up to the engine's limit of 1,000 levels.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))


def plan_query(inspector: Inspector, sql: str) -> Plan:
    """Plans any query that the engine runs. Raises EngineError for one that it does not."""
    described = inspector.describe(f"SELECT * FROM (\n{sql}\n) AS model")
    try:
        check_length(sql)
        return _plan(inspector, sql, described)
    except (Unsupported, TooLarge, EngineError) as cause:
        return _opaque(inspector, sql, described, str(cause))
    except RecursionError:
        return _opaque(inspector, sql, described, "it is nested past the limit of the planner")


def _plan(inspector: Inspector, sql: str, described: Described) -> Plan:
    binder = Binder(inspector)
    binder.notice_collation(sql)
    relation = binder.query(inspector.parse(sql), Context())
    outputs = relation.columns
    if relation.node.outer or [column.type for column in outputs] != [type_ for _, type_ in described]:
        raise Unsupported("the planner and the engine disagree about its columns")

    root = prune(relation.node, outputs)
    root = use_running_totals(root, binder.builder, binder.collated)
    root = prune(root, outputs)
    root = fuse(root)
    root = add_stores(root)
    root = prune(root, outputs)
    root, outputs = renumber(root, outputs)
    return Plan(root, outputs, tuple(name for name, _ in described), tuple(binder.dependencies), binder.collated)


def _opaque(inspector: Inspector, sql: str, described: Described, reason: str) -> Plan:
    columns = Builder(inspector).columns(described)
    root = Opaque(sql=sql, reason=reason, untracked=True, produced=columns, columns=columns)
    return Plan(root, columns, tuple(name for name, _ in described), collated=True, as_written=reason)
