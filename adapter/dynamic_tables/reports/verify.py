"""Compares a table with a fresh run of its query, as the user wrote it."""

from __future__ import annotations

from dataclasses import replace

from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.engine import Engine
from dynamic_tables.engines.session import Session
from dynamic_tables.names import TableName
from dynamic_tables.refresh.access import reading_table
from dynamic_tables.refresh.comparison import compare
from dynamic_tables.refresh.frozen import Frozen, is_not_true
from dynamic_tables.results import Verification
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import listed
from dynamic_tables.syntax.statements import bracketed


def verify(engine: Engine, name: TableName) -> Verification:
    with reading_table(engine, name) as (session, catalog, record):
        found = _verify(session, record)
        if stale := session.feed(catalog).stale_copies(record):
            return replace(found, ok=False, detail="; ".join(filter(None, [found.detail, *stale])))
        return found


def _verify(session: Session, record: Record) -> Verification:
    table, script = str(record.name), Script(session)
    if not session.inspector.find(record.name.key):
        return Verification(table, False, detail="the table is missing; a refresh builds it again")
    query = bracketed(record.definition.sql)
    stored, expected = (session.inspector.describe(f"SELECT * FROM {source}") for source in (record.name.sql, query))
    expected = [(name, session.dialect.stored_type(type_)) for name, type_ in expected]
    if stored != expected and not record.definition.columns_ddl:
        return Verification(
            table, False, detail=f"its columns are {_listed(stored)}; the query has {_listed(expected)}"
        )
    fresh = script.gather("expected", select(["*"], query))
    frozen = Frozen(session, record.definition.config, stored)

    def differences(region: object) -> tuple[int, int]:
        return compare(script, fresh, record.name.sql, stored, region).counts()

    is_frozen = frozen.on_table(frozen.condition)
    missing, extra = differences(is_not_true(is_frozen) if frozen else "")
    late = sum(differences(is_frozen)) if frozen else 0
    details = [f"{missing:,} rows are missing and {extra:,} should not be there"] * bool(missing or extra)
    details += [f"{late:,} frozen rows differ from the query, until a backfill"] * bool(late)
    return Verification(table, not missing and not extra, missing, extra, late, "; ".join(details))


def _listed(columns: list[tuple[str, str]]) -> str:
    return "(" + listed(f"{name} {type_}" for name, type_ in columns) + ")"
