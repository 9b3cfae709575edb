"""Adopts the models that the dbt package registered.

Under a stock adapter, dbt runs only Jinja. The package builds a table, and appends its definition to a table of its
own. It never touches the catalog, so it needs no lock. Each session lays the newest definitions over the catalog.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.config import Config, parse_config, refuse_keys
from dynamic_tables.definition import Definition, Origin
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, literal, quote
from dynamic_tables.refresh.deploy import register
from dynamic_tables.syntax.statements import single_query

if TYPE_CHECKING:
    from dynamic_tables.engines.base import Session

PACKAGE_SCHEMA = "_dynamic_tables_package"


def adopt(session: Session, catalog: Catalog, refused_keys: Collection[str] = ()) -> None:
    for name, registered in _latest(session).items():
        record = catalog.tables.get(name)
        adopted = record.progress.storage.get("registration") if record else None
        if adopted == _stamp(registered):
            continue
        if not registered.get("released"):
            _take(session, catalog, name, registered, refused_keys)
        elif record and adopted:
            del catalog.tables[name]
            if session.is_writing:
                session.drop_internal(f"state_{record.id}_")


def is_superseded(session: Session, record: Record) -> bool:
    """Whether dbt has registered the model again since this session began."""
    adopted = record.progress.storage.get("registration")
    return bool(adopted) and adopted != _stamp(_latest(session).get(record.name, {}))


def forget(session: Session, record: Record) -> None:
    """Otherwise a table that was dropped would be adopted again."""
    if "registration" in record.progress.storage:
        _, schema, table = record.name.key
        where = f"schema_name = {literal(schema)} AND table_name = {literal(table)}"
        session.execute(f"DELETE FROM {_table(session)} WHERE {where}")


def _take(session: Session, catalog: Catalog, name: TableName, model: dict[str, Any], refused: Collection[str]) -> None:
    origin = Origin(model["unique_id"], model["name"], tuple(model["tags"]), tuple(model["refs"]))
    definition, fault = Definition(model["sql"], Config(), model["settings"], origin), None
    try:
        config = parse_config(model["name"], model["config"])
        refuse_keys(model["name"], config, refused)
        definition = replace(definition, sql=single_query(model["name"], model["sql"]), config=config)
    except ConfigError as error:  # Jinja checks less than we do, and one model must not stop the others.
        fault = str(error)
    register(session, catalog, name, definition, may_replace=True)
    progress = catalog.tables[name].progress
    if progress.storage.get("registration", [None])[0] != model["build"]:
        progress.pending = progress.pending or "dbt built the table again"
    progress.storage["registration"] = _stamp(model)
    if fault:
        progress.suspended, progress.failures, progress.last_error = True, 1, fault


def _stamp(model: dict[str, Any]) -> list[str | None]:
    return [model.get("build"), model.get("revision")]


def _table(session: Session) -> str:
    return f"{quote(session.database)}.{PACKAGE_SCHEMA}.models"


def _latest(session: Session) -> dict[TableName, dict[str, Any]]:
    if not session.inspector.find((session.database, PACKAGE_SCHEMA, "models")):
        return {}
    rows = session.fetch(f"SELECT schema_name, table_name, max_by(body, sequence) FROM {_table(session)} GROUP BY 1, 2")
    return {TableName(session.database, schema, table): json.loads(body) for schema, table, body in rows}
