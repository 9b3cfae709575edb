"""Compares a table with a fresh run of its query, as the user wrote it."""

from __future__ import annotations

from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.engine import Engine
from dynamic_tables.engines.session import Session
from dynamic_tables.names import TableName, quote
from dynamic_tables.plan.operators import Columns
from dynamic_tables.plan.types import is_float
from dynamic_tables.refresh.access import reading_table
from dynamic_tables.refresh.frozen import Frozen, is_not_true
from dynamic_tables.results import Verification
from dynamic_tables.rules.changes import SIGN
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import Column, listed
from dynamic_tables.syntax.statements import bracketed


def verify(engine: Engine, name: TableName) -> Verification:
    with reading_table(engine, name) as (session, _, record):
        return _verify(session, record)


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
    columns = tuple(Column(f"column_{place}", type_) for place, (_, type_) in enumerate(stored))
    items = [
        f"CAST({quote(name)} AS {column.type}) AS {column}" for (name, _), column in zip(stored, columns, strict=True)
    ]
    fresh = script.table("expected", select(["*"], query)).name
    frozen = Frozen(session, record.definition.config, stored)

    def differences(region: object) -> tuple[int, int]:
        new, old = (script.view("rows", select(items, rows, region)) for rows in (fresh, record.name.sql))
        differing = session.dialect.difference(script, new, old, columns, float("inf"))
        net = script.table("different", session.dialect.net(differing or "", columns, collated=True))
        return _count(script, net.name, columns) if net.rows else (0, 0)

    is_frozen = frozen.on_table(frozen.condition)
    missing, extra = differences(is_not_true(is_frozen) if frozen else "")
    late = sum(differences(is_frozen)) if frozen else 0
    details = [f"{missing:,} rows are missing and {extra:,} should not be there"] * bool(missing or extra)
    details += [f"{late:,} frozen rows differ from the query, until a backfill"] * bool(late)
    return Verification(table, not missing and not extra, missing, extra, late, "; ".join(details))


def _count(script: Script, different: str, columns: Columns) -> tuple[int, int]:
    """Rows that differ only by float rounding are paired off, in sorted order."""
    floats = [column for column in columns if is_float(column.type)]
    exact = [column for column in columns if column not in floats]
    if not floats:
        counts = [f"count(*) FILTER (WHERE {SIGN} {test} 0)" for test in "><"]
        return script.row(select(counts, different)) or (0, 0)
    keys = [f"CAST({column} AS VARCHAR)" if column.type == "VARIANT" else column for column in exact]
    place = f"row_number() OVER (PARTITION BY {listed([*keys, SIGN])} ORDER BY {listed(floats)}) AS _place"
    ranked = script.view("ranked", select([*columns, SIGN, place], different))
    close = " AND ".join(_close(column) for column in floats)
    pairs = select(
        [f"max({SIGN}) AS _high", f"min({SIGN}) AS _low", f"{close} AS _close"],
        ranked,
        group_by=[*keys, "_place"],
    )
    counts = [f"count(*) FILTER (WHERE {side} AND (_high = _low OR NOT _close))" for side in ("_high > 0", "_low < 0")]
    return script.row(select(counts, script.view("pairs", pairs))) or (0, 0)


def _close(column: Column) -> str:
    low, high, tolerance = (
        f"min({column})",
        f"max({column})",
        "1e-9" if column.type.upper() == "DOUBLE" else "1e-5",
    )
    near = f"{low} = {high} OR {high} - {low} <= {tolerance} * least(greatest(abs({low}), 1e-3), 1e300)"
    return f"(count({column}) = 0 OR (count({column}) = 2 AND ({near})))"


def _listed(columns: list[tuple[str, str]]) -> str:
    return "(" + listed(f"{name} {type_}" for name, type_ in columns) + ")"
