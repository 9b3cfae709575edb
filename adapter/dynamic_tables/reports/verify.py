"""Compares a table with a fresh run of its query, as the user wrote it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.engine import Engine
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import EngineError, StartAgain
from dynamic_tables.formatting import counted
from dynamic_tables.names import TableName
from dynamic_tables.plan.planner import plan_query
from dynamic_tables.refresh.access import read_graph, reading_table
from dynamic_tables.refresh.comparison import compare
from dynamic_tables.refresh.frozen import Frozen
from dynamic_tables.reports.ties import is_valid_choice
from dynamic_tables.results import Verification
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import listed
from dynamic_tables.syntax.statements import bracketed

_ATTEMPTS = 5


def verify(engine: Engine, name: TableName) -> Verification:
    needs_dbt = read_graph(engine).needs_dbt().get(name, ())
    for attempts_left in reversed(range(_ATTEMPTS)):
        with reading_table(engine, name) as (session, catalog, record):
            try:
                stale = session.feed(catalog).stale_copies(record)
            except StartAgain as reason:  # A refresh has overtaken our snapshot.
                if attempts_left:
                    continue
                stale = [str(reason)]
            found = _verify(session, record)
            break
    caveats = [f"as of the last dbt run of {listed(each.name for each in needs_dbt)}"] * bool(needs_dbt)
    detail = "; ".join(filter(None, [found.detail, *stale, *caveats]))
    return replace(found, ok=found.ok and not stale, detail=detail, database=name.database)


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

    active = frozen.is_active if frozen else ""

    def differences(rows: str, region: object) -> tuple[int, int]:
        return compare(script, rows, record.name.sql, stored, region).counts()

    missing, extra = differences(fresh, active)
    late = sum(differences(fresh, frozen.is_frozen)) if frozen else 0
    lacking = f"{counted(missing, 'row')} {'is' if missing == 1 else 'are'} missing"
    details = [f"{lacking} and {extra:,} should not be there"] * bool(missing or extra)
    if details and _is_valid_choice(session, record, lambda rows: not any(differences(rows, active))):
        details = [f"its query has ties: it chose differently in {counted(max(missing, extra), 'row')}, and validly"]
        missing = extra = 0
    details += [f"it differs from the query in {counted(late, 'frozen row')}, until a backfill"] * bool(late)
    return Verification(table, not missing and not extra, missing, extra, late, "; ".join(details))


def _is_valid_choice(session: Session, record: Record, is_table: Callable[[str], bool]) -> bool:
    try:
        return is_valid_choice(session, record, plan_query(session.inspector, record.definition.sql), is_table)
    except (EngineError, RecursionError):
        return False


def _listed(columns: list[tuple[str, str]]) -> str:
    return "(" + listed(f"{name} {type_}" for name, type_ in columns) + ")"
