"""Deploying one model: whether its new config applies, and what dbt then reports."""

import textwrap
from collections.abc import Collection
from dataclasses import dataclass, replace

from dbt.adapters.contracts.connection import AdapterResponse
from dbt.adapters.dynamic.logs import logger
from dbt.adapters.dynamic.node import Model

from dynamic_tables import DynamicTables, Explanation, RefreshResult
from dynamic_tables.config import Config
from dynamic_tables.definition import Definition, Origin
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName
from dynamic_tables.syntax.statements import same_query


@dataclass
class RefreshResponse(AdapterResponse):
    """The model's `adapter_response` in run_results.json."""

    action: str = ""
    reason: str = ""
    mode: str = ""
    rows_inserted: int = 0
    rows_deleted: int = 0


@dataclass(frozen=True)
class Deployment:
    response: RefreshResponse
    relation_type: str
    """A table with a cold tier is a view of both tiers."""
    script: str
    """The plan, state DDL and merge SQL, for target/run."""


def deploy(
    tables: DynamicTables,
    model: Model,
    sql: str,
    columns_ddl: str | None,
    rebuild: bool,
    fresh: Collection[TableName],
) -> Deployment:
    deployed = tables.definition(model.table)
    config = model.config if rebuild else _config_to_apply(model, sql, deployed)
    for source, keys in model.sources.items():
        tables.configure_source(source, **keys)
    *ancestors, result = tables.deploy(
        model.table,
        sql,
        config,
        origin=model.origin,
        full=rebuild,
        replace=True,
        protected=model.is_protected,
        columns_ddl=columns_ddl,
        fresh={*fresh, *model.deferred},
    )
    warn_of_new_dbt_inputs(model.origin, deployed.origin if deployed else None)
    for ancestor in ancestors:
        if ancestor.action != "no_change":
            logger.info(f"Refreshed {ancestor.table} for {model.origin.name}: {_summary(ancestor)}")
    explanation = tables.explain(model.table)
    response = RefreshResponse(
        _message=_summary(result),
        code=result.action,
        rows_affected=result.rows_inserted + result.rows_deleted,
        action=result.action,
        reason=result.reason,
        mode=explanation.mode,
        rows_inserted=result.rows_inserted,
        rows_deleted=result.rows_deleted,
    )
    return Deployment(response, "view" if config.cold_after else "table", _script(explanation))


def _config_to_apply(model: Model, sql: str, deployed: Definition | None) -> Config:
    """Follow `on_configuration_change`. As for a materialized view, a rebuild takes the new config."""
    policy = model.config.on_configuration_change
    if policy == "apply" or deployed is None or not same_query(deployed.sql, sql):
        return model.config
    kept = replace(deployed.config, on_configuration_change=policy)
    if changed := model.config.differences(kept):
        change = f"{model.origin.name}: {', '.join(changed)} changed, and on_configuration_change is '{policy}'"
        advice = "Set it to 'apply', or run with --full-refresh."
        if policy == "fail":
            raise ConfigError(f"{change}. {advice}")
        logger.warning(f"{change}, so the table keeps its old config. {advice}")
    return kept


def warn_of_new_dbt_inputs(origin: Origin, earlier: Origin | None) -> None:
    known = earlier.needs_dbt if earlier else ()
    if new := [f"{each.name} ({each.reason})" for each in origin.needs_dbt if each not in known]:
        logger.warning(
            "{}",
            f"{origin.name} is only as fresh as the last dbt run of {', '.join(new)}. "
            "Make those dynamic tables of plain SQL, or run `dbt-dynamic run --recompile-every DURATION`.",
        )


def _summary(result: RefreshResult) -> str:
    if result.action == "no_change":
        return f"no_change: {result.reason}"
    summary = f"{result.action} +{result.rows_inserted} -{result.rows_deleted}"
    return f"{summary}: {result.reason}" if result.action == "full" else summary


def _script(explanation: Explanation) -> str:
    plan = [f"{explanation.table}: {explanation.mode}", *explanation.reasons, "", explanation.plan]
    comment = textwrap.indent("\n".join(plan), "-- ", lambda _: True)
    return "\n\n".join(filter(None, [comment, explanation.state_sql, explanation.merge_sql])) + "\n"
