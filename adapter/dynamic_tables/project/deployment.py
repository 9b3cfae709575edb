"""The rules for deploying a dbt model, whether the adapter does it or the server does it for the package."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from dynamic_tables.config import FREEZING_SPELLINGS, SOURCE_KEYS, Config, SourceConfig, near_miss, parse_source_config
from dynamic_tables.definition import Definition, Origin
from dynamic_tables.engines.engine import Engine
from dynamic_tables.errors import ConfigError
from dynamic_tables.formatting import counted
from dynamic_tables.names import TableName
from dynamic_tables.refresh.operations import count_irreproducible
from dynamic_tables.results import RefreshResult
from dynamic_tables.syntax.statements import has_idle_order, same_query

_log = logging.getLogger("dynamic_tables")
MIRROR_KEYS = {"format", "location"}
"""Both are everyday words, which a team or a dbt-duckdb plugin may use for something else."""


def config_to_apply(model: str, config: Config, sql: str, deployed: Definition | None) -> Config:
    """Follow `on_configuration_change`. As for a materialized view, a rebuild takes the new config."""
    policy = config.on_configuration_change
    if policy == "apply" or deployed is None or not same_query(deployed.sql, sql):
        return config
    kept = replace(deployed.config, on_configuration_change=policy)
    if changed := config.differences(kept):
        change = f"{model}: {', '.join(changed)} changed, and on_configuration_change is '{policy}'"
        advice = "Set it to 'apply', or run with --full-refresh."
        if policy == "fail":
            raise ConfigError(f"{change}. {advice}")
        _log.warning(f"{change}, so the table keeps its old config. {advice}")
    return kept


def source_config(source: str, meta: Mapping[str, Any], is_mirrored: bool) -> SourceConfig:
    if not is_mirrored:
        unused = MIRROR_KEYS | {"remote_table"}
        meta = {key: each for key, each in meta.items() if unused.isdisjoint({key, near_miss(key, SOURCE_KEYS)})}
    return parse_source_config(source, {"meta": meta})


def check_replacement(engine: Engine, table: TableName, model: str, keys: Iterable[str]) -> None:
    """Before a table with frozen rows is built as something else. `keys` are all that the model's config has now."""
    if not (lost := count_irreproducible(engine, table)):
        return
    rows = f"{counted(lost, 'frozen row')} that cannot be computed again"
    if kept_keys := sorted(FREEZING_SPELLINGS.intersection(keys)):
        raise ConfigError(
            f"{model}: this would replace a dynamic table with {rows}. "
            f"To give them up, remove {' and '.join(kept_keys)} from the model, or drop the table."
        )
    _log.warning(f"{model} is no longer a dynamic table, and building it afresh removes {rows}.")


def warn_of_new_dbt_inputs(origin: Origin, earlier: Origin | None) -> None:
    known = earlier.needs_dbt if earlier else ()
    if new := [f"{each.name} ({each.reason})" for each in origin.needs_dbt if each not in known]:
        _log.warning(
            f"{origin.name} is only as fresh as the last dbt run of {', '.join(new)}. "
            "Make those dynamic tables of plain SQL, or run `dbt-dynamic run --recompile-every DURATION`."
        )


def order_notes(model: str, config: Config, sql: object) -> list[str]:
    if config.cluster_by or not (isinstance(sql, str) and has_idle_order(sql)):
        return []
    return [
        f"{model}: its final ORDER BY has no effect. Set cluster_by to store its rows in order, or sort when reading."
    ]


def summary(result: RefreshResult) -> str:
    """For the model's line in dbt's log."""
    if result.action == "no_change":
        return f"no_change: {result.reason}"
    rows = f"{result.action} +{result.rows_inserted} -{result.rows_deleted}"
    return f"{rows}: {result.reason}" if result.action == "full" else rows
