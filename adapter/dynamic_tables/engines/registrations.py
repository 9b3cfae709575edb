"""The table in which the dbt package registers models.

Under a stock adapter, dbt runs only Jinja. The package builds a table, and appends its definition to a table of its
own. It never touches the catalog, so it needs no lock.
"""

from __future__ import annotations

import json
from typing import Any

from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.session import Session
from dynamic_tables.names import TableName, literal, quote

PACKAGE_SCHEMA = "_dynamic_tables_package"
Registration = dict[str, Any]
"""As macros/package/definition.sql writes it."""


def latest(session: Session) -> dict[TableName, Registration]:
    if not session.inspector.find((session.database, PACKAGE_SCHEMA, "models")):
        return {}
    rows = session.fetch(f"SELECT schema_name, table_name, max_by(body, sequence) FROM {_table(session)} GROUP BY 1, 2")
    return {TableName(session.database, schema, table): json.loads(body) for schema, table, body in rows}


def stamp(model: Registration) -> list[str | None]:
    return [model.get("build"), model.get("revision")]


def is_superseded(session: Session, record: Record) -> bool:
    """Whether dbt has registered the model again since this session began."""
    adopted = record.progress.storage.registration
    return bool(adopted) and adopted != stamp(latest(session).get(record.name, {}))


def forget(session: Session, record: Record) -> None:
    """Otherwise a table that was dropped would be adopted again."""
    if record.progress.storage.registration:
        _, schema, table = record.name.key
        where = f"schema_name = {literal(schema)} AND table_name = {literal(table)}"
        session.execute(f"DELETE FROM {_table(session)} WHERE {where}")


def _table(session: Session) -> str:
    return f"{quote(session.database)}.{PACKAGE_SCHEMA}.models"
