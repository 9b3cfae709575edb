"""A plan's rules, with the passes that the table's config asks for."""

from __future__ import annotations

from dataclasses import dataclass

from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.feed import Feed
from dynamic_tables.engines.session import Session
from dynamic_tables.plan.plan import Plan
from dynamic_tables.refresh.frozen import Frozen, skip_frozen_rows
from dynamic_tables.refresh.state_ttl import ExpiringState, expire_idle_state
from dynamic_tables.rules.program import Program
from dynamic_tables.rules.script import Script


@dataclass(frozen=True)
class Compiled:
    program: Program
    frozen: Frozen
    expiring: ExpiringState | None


def compile_table(session: Session, feed: Feed, record: Record, plan: Plan, script: Script) -> Compiled:
    config = record.definition.config
    program = Program(plan, record.id, script, feed.rows)
    frozen = Frozen(session, config, plan.described)
    expiring = expire_idle_state(program, record, session.now) if config.state_ttl else None
    if frozen:
        skip_frozen_rows(program, frozen, record.progress.storage)
    return Compiled(program, frozen, expiring)
