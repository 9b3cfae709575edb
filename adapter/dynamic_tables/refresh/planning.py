"""Keeps each table's stored plan true to its query, views, macros and source columns."""

from __future__ import annotations

import re
from dataclasses import replace

from dynamic_tables.catalog.plan_json import dump_plan, same_program
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError, EngineError
from dynamic_tables.names import fold
from dynamic_tables.plan.limits import TooLarge, check_length
from dynamic_tables.plan.plan import Plan
from dynamic_tables.plan.planner import plan_query


def current_plan(session: Session, record: Record, known_obstacle: str | None = None) -> Plan:
    """Plans again if need be. A plan that differs leaves the table waiting for a rebuild."""
    earlier, progress = record.plan, record.progress
    # A plan keeps a cast as text, so it reads the same whatever the type has come to mean.
    if (types := progress.storage.user_types) and types != _user_types(session, record):
        earlier, progress.pending = None, progress.pending or "a type that it names changed"
    shadows, known = _shadowing_macros(session, record), progress.storage.shadowing_macros
    if earlier and shadows == known and _is_current(session, earlier):
        plan = earlier
    else:
        _refuse_oversize(record)
        plan = plan_query(session.inspector, record.definition.sql, known_obstacle)
        record.entry = replace(record.entry, plan_json=dump_plan(plan, session.database))
        progress.storage.user_types = _user_types(session, record)
        if not earlier or not same_program(earlier, plan):
            cause = _what_changed(earlier, plan) if earlier else "a new release plans it afresh"
            progress.pending = progress.pending or cause
        # The plan may read the same, as when the name is called within one of the engine's own macros.
        elif shadowed := _unfollowed(earlier, known, shadows):
            progress.pending = progress.pending or f"the macro or function {', '.join(shadowed)} changed, or may have"
        progress.storage.shadowing_macros = _shadowing_macros(session, record)
    if progress.pending or progress.storage.condition_macros:
        _follow_condition_macros(session, record)
    progress.mode = "full" if record.definition.config.refresh_mode == "full" else plan.mode
    if plan.mode == "full" and record.definition.config.refresh_mode == "incremental":
        raise _refusal("; ".join(plan.reasons))
    return plan


def is_as_planned(session: Session, record: Record) -> bool:
    """Whether its query means what it did at its last refresh."""
    types = record.progress.storage.user_types
    has_same_types = not types or types == _user_types(session, record)
    if not record.plan or not has_same_types:
        return False
    shadowed = _unfollowed(record.plan, record.progress.storage.shadowing_macros, _shadowing_macros(session, record))
    return not shadowed and _is_current(session, record.plan)


def _follow_condition_macros(session: Session, record: Record) -> None:
    """Nobody knows which rows an earlier version of the macro froze, so all of them may have been."""
    definition, progress = record.definition, record.progress
    called = sorted(set(re.findall(r'(\w+)"?\s*\(', fold(definition.config.immutable_where or ""))))
    now = list(filter(None, (session.inspector.macro_fingerprint(name, 0) for name in called)))
    before, progress.storage.condition_macros = progress.storage.condition_macros, now
    if before and before != now and progress.filled and not progress.storage.built_by:
        progress.pending = progress.pending or "a macro in immutable_where changed"
        progress.storage.built_by = replace(definition, config=replace(definition.config, immutable_where="true"))


def _what_changed(earlier: Plan, plan: Plan) -> str:
    called = {
        each.parts[0] for each in set(earlier.dependencies) ^ set(plan.dependencies) if each.arguments is not None
    }
    if called:
        return f"the macro or function {', '.join(sorted(called))} changed, or may have"
    return "a view, a macro or a source's columns changed"


def _user_types(session: Session, record: Record) -> list[str]:
    """The plan holds the text of the views that the query reads."""
    return session.user_types(f"{record.definition.sql} {record.entry.plan_json}")


def _shadowing_macros(session: Session, record: Record) -> dict[str, str]:
    if not session.has_shadowing_macros():
        return {}
    # The plan has calls that the query does not show, as that of date_part for EXTRACT.
    calls = [f"{name}()" for name in record.plan.calls] if record.plan else []
    return session.shadowing_macros(" ".join([record.definition.sql, record.entry.plan_json or "", *calls]))


def _unfollowed(plan: Plan, before: dict[str, str], now: dict[str, str]) -> list[str]:
    return sorted({name for name, _ in before.items() ^ now.items()} - plan.followed_functions)


def _is_current(session: Session, plan: Plan) -> bool:
    try:
        return not plan.as_written and all(dependency.holds(session.inspector) for dependency in plan.dependencies)
    except EngineError:
        return False


def _refuse_oversize(record: Record) -> None:
    if record.definition.config.refresh_mode == "incremental":
        try:
            check_length(record.definition.sql)
        except TooLarge as cause:
            raise _refusal(str(cause)) from None


def _refusal(reason: str) -> ConfigError:
    return ConfigError(
        f"refresh_mode is incremental, but this query can only be refreshed in full: {reason}. "
        "Use refresh_mode auto, or change the query."
    )
