"""What the server does for the dbt package under dbt-postgres. macros/package/served.sql writes the requests."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from dynamic_tables.catalog.codec import DBT_INPUT
from dynamic_tables.config import near_miss, parse_config, refuse_tests
from dynamic_tables.definition import Origin
from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName, fold, literal, quote
from dynamic_tables.project import deployment
from dynamic_tables.refresh import operations
from dynamic_tables.refresh.access import read_definitions, writing
from dynamic_tables.refresh.deploy import define, deploy
from dynamic_tables.server.lexer import mask
from dynamic_tables.server.postgres.rewrite import rewrite

Json = Mapping[str, Any]
_AS_VIEW = "create view model as "


def prepare(engine: Engine, request: Json) -> Json:
    """Before any node runs: brings mirrored sources up to date, and lets go of models that are no longer dynamic."""
    deployed = read_definitions(engine)
    leaving = {table: model for model in request["models"] if (table := _table(engine, model)) in deployed}
    for table, model in leaving.items():
        if deployed[table].config.freezes_rows:
            deployment.check_replacement(engine, table, model["name"], model["keys"])
    for source in filter(_is_mirrored, request["sources"]):
        _configure(engine, source)
    for table in leaving:
        operations.release(engine, table)
    return {}


def deploy_model(engine: Engine, model: Json) -> Json:
    name, table, is_full = model["name"], _table(engine, model), model["full_refresh"]
    for key in model["keys"]:
        if guess := near_miss(key):
            raise ConfigError(f"{name}: {key} is not a config key. Did you mean {guess}?")
    sql, config = _in_duckdb_sql(model["sql"]), parse_config(name, model["config"])
    refuse_tests(name, config)
    earlier = read_definitions(engine).get(table)
    if not is_full:
        config = deployment.config_to_apply(name, config, sql, earlier)
    needs_dbt = tuple(map(DBT_INPUT.decode, model["needs_dbt"]))
    origin = Origin(
        model["unique_id"], name, tuple(model["tags"]), tuple(model["refs"]), "", needs_dbt, model["target"]
    )
    definition = define(engine, table, sql, config, origin)
    for source in model["sources"]:
        if not _is_mirrored(source):
            _configure(engine, source)
    *_, result = deploy(
        engine,
        table,
        definition,
        full=is_full,
        may_replace=True,
        is_protected=model["is_protected"],
        fresh=(),
        always_refresh=True,
    )
    deployment.warn_of_new_dbt_inputs(origin, earlier.origin if earlier else None)
    if model["comment"] is not None or model["column_comments"]:
        _comment(engine, table, model["comment"], model["column_comments"])
    return {
        "message": deployment.summary(result),
        "action": result.action,
        "rows": result.rows_inserted + result.rows_deleted,
        "notes": [*config.notes, *deployment.order_notes(name, config, sql)],
        "type": "view" if config.cold_after else "table",
    }


PROCEDURES: dict[str, Callable[[Engine, Json], Json]] = {"prepare": prepare, "deploy": deploy_model}


def _table(engine: Engine, node: Json) -> TableName:
    return engine.qualify(tuple(node["table"]))


def _is_mirrored(source: Json) -> bool:
    return source["meta"].keys() >= deployment.MIRROR_KEYS


def _configure(engine: Engine, source: Json) -> None:
    config = deployment.source_config(source["name"], source["meta"], _is_mirrored(source))
    operations.configure_source(engine, _table(engine, source), config)


def _in_duckdb_sql(query: str) -> str:
    """With the same changes of spelling that the query would get as a view."""
    view = _AS_VIEW + query
    return rewrite(view, mask(view)).removeprefix(_AS_VIEW)


def _comment(engine: Engine, table: TableName, text: str | None, by_column: Mapping[str, str]) -> None:
    """dbt's `persist_docs`. A client cannot do it, since it may not alter a dynamic table."""
    with writing(engine, table.database, [table]) as transaction:
        session = transaction.session
        if text is not None:
            found = session.inspector.find(table.key)
            kind = "VIEW" if found and found.view_sql else "TABLE"
            session.execute(f"COMMENT ON {kind} {table.sql} IS {literal(text)}")
        columns = {fold(column) for column, _ in session.inspector.describe(f"SELECT * FROM {table.sql}")}
        for column, description in by_column.items():
            if fold(column) in columns:
                session.execute(f"COMMENT ON COLUMN {table.sql}.{quote(column)} IS {literal(description)}")
