"""Lays the newest definitions that the dbt package registered over the catalog."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.codec import DBT_INPUT
from dynamic_tables.config import FREEZING_SPELLINGS, Config, near_miss, parse_config, refuse_keys, refuse_tests
from dynamic_tables.definition import Definition, Origin
from dynamic_tables.engines.registrations import Registration, latest, stamp
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError, naming
from dynamic_tables.names import TableName
from dynamic_tables.refresh.definitions import register
from dynamic_tables.refresh.renames import moved
from dynamic_tables.syntax.statements import single_query


def adopt_registered_models(
    session: Session, catalog: Catalog, refused_keys: Collection[str], claimed: Collection[TableName]
) -> None:
    for name, registered in latest(session).items():
        record = catalog.tables.get(name)
        adopted = record.progress.storage.registration if record else None
        if adopted == stamp(registered) or name in claimed:
            continue
        if not registered.get("released"):
            _adopt(session, catalog, name, registered, refused_keys)
        elif record and adopted:
            del catalog.tables[name]
            if session.is_writing:
                session.drop_internal(f"state_{record.id}_")


def _adopt(session: Session, catalog: Catalog, name: TableName, model: Registration, refused: Collection[str]) -> None:
    needs_dbt = tuple(map(DBT_INPUT.decode, model.get("needs_dbt", ())))
    origin = Origin(model["unique_id"], model["name"], tuple(model["tags"]), tuple(model["refs"]), needs_dbt=needs_dbt)
    definition, fault = Definition(model["sql"], Config(), model["settings"], origin), None
    try:
        config = parse_config(model["name"], model["config"])
        _refuse_misspelt_freezing_keys(model)
        refuse_keys(model["name"], config, refused)
        refuse_tests(model["name"], config)
        with naming(name):
            _ = replace(definition, config=config).cron
        definition = replace(definition, sql=single_query(model["name"], model["sql"]), config=config)
    except ConfigError as error:  # Jinja checks less than we do, and one model must not stop the others.
        fault = str(error)
    earlier = catalog.tables.get(name)
    # dbt leaves a table to us, and lists its other keys, only if it may hold frozen rows.
    is_blocked = fault is not None and "other_keys" in model
    if earlier and is_blocked:
        definition = earlier.definition
    definition = moved(session, definition, model.get("database", session.database))
    progress = register(session, catalog, name, definition, may_replace=True).progress
    if (progress.storage.registration or [None])[0] != model["build"]:
        progress.pending = progress.pending or "dbt built the table again"
    progress.storage.registration = stamp(model)
    progress.storage.config_fault = fault if is_blocked else None
    progress.storage.protects_rows = model.get("protects_rows", False) and not progress.filled
    if fault:
        progress.suspended, progress.failures, progress.last_error = True, 1, fault


def _refuse_misspelt_freezing_keys(model: Registration) -> None:
    """Otherwise the key would count as taken off."""
    for key in model.get("other_keys", ()):
        if (guess := near_miss(key)) in FREEZING_SPELLINGS:
            raise ConfigError(f"{model['name']}: {key} is not a config key. Did you mean {guess}?")
