"""The plan of last resort: the user's text as one operator."""

from __future__ import annotations

from contextlib import suppress

from dynamic_tables.errors import EngineError, Unsupported
from dynamic_tables.plan.binder.query import Binder
from dynamic_tables.plan.binder.scope import Context
from dynamic_tables.plan.inspector import Described, Inspector
from dynamic_tables.plan.limits import TooLarge
from dynamic_tables.plan.operators import Opaque, Operator
from dynamic_tables.plan.plan import Plan
from dynamic_tables.syntax.queries import Verbatim


def plan_as_written(
    inspector: Inspector, sql: str, described: Described, reason: str, verbatim: Verbatim | None, tracked: bool
) -> Plan:
    """Its inputs put its parents first. If `tracked`, it also rests while none of them changes."""
    binder = Binder(inspector)
    columns = binder.builder.columns(described)
    inputs: tuple[Operator, ...] = ()
    untracked = True
    with suppress(Unsupported, TooLarge, EngineError, RecursionError):
        if verbatim:
            inputs = tuple(binder.tables.read(parts, Context())[0].node for parts in verbatim.tables())
            untracked = not tracked or binder.reads_unseen(verbatim)
    root = Opaque(inputs=inputs, sql=sql, reason=reason, untracked=untracked, produced=columns, columns=columns)
    names = tuple(name for name, _ in described)
    return Plan(root, columns, names, tuple(binder.dependencies), collated=True, as_written=reason)
