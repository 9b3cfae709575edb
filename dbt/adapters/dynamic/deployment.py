"""Deploying one model: whether its new config applies, and what dbt then reports."""

import textwrap
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from dbt.adapters.contracts.connection import AdapterResponse
from dbt.adapters.dynamic.logs import logger
from dbt.adapters.dynamic.node import Model

from dynamic_tables import DynamicTables, Explanation
from dynamic_tables.definition import DataTest, Definition
from dynamic_tables.names import TableName
from dynamic_tables.project.deployment import config_to_apply, order_notes, summary, warn_of_new_dbt_inputs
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
    deployed: Definition | None,
    sql: str,
    columns_ddl: str | None,
    rebuild: bool,
    fresh: Collection[TableName],
    compile_tests: Callable[[bool], list[DataTest]],
) -> Deployment:
    config = model.config if rebuild else config_to_apply(model.origin.name, model.config, sql, deployed)
    store = partial(
        tables.deploy_and_explain,
        model.table,
        sql,
        config,
        origin=model.origin,
        protected=model.is_protected,
        columns_ddl=columns_ddl,
        fresh=fresh,
    )
    runs_tests = config.on_test_failure != "ignore"
    is_built = deployed is not None and same_query(deployed.sql, sql)
    tests = compile_tests(is_built) if runs_tests else []
    (*ancestors, result), explanation = store(full=rebuild, tests=tests)
    # A new table may have other columns, and a test's Jinja may ask for them.
    if runs_tests and (result.action == "full" or not is_built) and (recompiled := compile_tests(True)) != tests:
        store(tests=recompiled)
    warn_of_new_dbt_inputs(model.origin, deployed.origin if deployed else None)
    for note in order_notes(model.origin.name, config, sql):
        logger.info("{}", note)
    for ancestor in ancestors:
        if ancestor.action != "no_change":
            logger.info(f"Refreshed {ancestor.table} for {model.origin.name}: {summary(ancestor)}")
    response = RefreshResponse(
        _message=summary(result),
        code=result.action,
        rows_affected=result.rows_inserted + result.rows_deleted,
        action=result.action,
        reason=result.reason,
        mode=explanation.mode,
        rows_inserted=result.rows_inserted,
        rows_deleted=result.rows_deleted,
    )
    return Deployment(response, "view" if config.cold_after else "table", _script(explanation))


def _script(explanation: Explanation) -> str:
    plan = [f"{explanation.table}: {explanation.mode}", *explanation.reasons, "", explanation.plan]
    comment = textwrap.indent("\n".join(plan), "-- ", lambda _: True)
    return "\n\n".join(filter(None, [comment, explanation.state_sql, explanation.merge_sql])) + "\n"
