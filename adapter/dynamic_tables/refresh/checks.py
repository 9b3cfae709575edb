"""Checks a table's storage config against its columns and its rows."""

from __future__ import annotations

from collections.abc import Mapping

from dynamic_tables.catalog.records import Record
from dynamic_tables.config import Config, column_named
from dynamic_tables.engines.partitions import check_key, is_well_formed
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError
from dynamic_tables.plan.plan import Plan
from dynamic_tables.refresh.predicates import check_predicate
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import Expr


def check_storage(session: Session, record: Record, plan: Plan) -> None:
    config = record.definition.config
    columns = dict(zip(plan.names, plan.outputs, strict=True))
    if config.partition_by:
        key = columns[column_named("partition_by", config.partition_by, columns)]
        if config.partition_active_time or config.cold_after:
            check_key(config, key.type)
    if config.immutable_where:
        check_predicate(session, "immutable_where", config.immutable_where, columns)
    for name in config.cluster_by or ():
        column_named("cluster_by", name, columns)
    for name in (name for index in config.indexes for name in index.columns):
        column_named("indexes", name, columns)
    if "://" in (config.cold_location or ""):
        raise ConfigError(f"cold_location {config.cold_location} is not a directory. Use a local or mounted one.")
    session.table_store(record).check_config()


def check_partition_keys(script: Script, config: Config, rows: str, columns: Mapping[str, tuple[Expr, str]]) -> None:
    """A key that is spelled in another way has no age. `columns` has the SQL and the type of each, in `rows`."""
    if not config.partition_time_format or not (config.partition_active_time or config.cold_after):
        return
    name = column_named("partition_by", config.partition_by or "", columns)
    key, type_ = columns[name]
    if well_formed := is_well_formed(config, key, type_):
        query = select([f"min(CAST({key} AS VARCHAR))"], rows, f"NOT {well_formed}")
        (value,) = script.row(query, "Look for a partition key that does not match its format.") or (None,)
        if value is not None:
            raise ConfigError(
                f"its partition key {name} has the value {value[:60]!r}, which does not match "
                f"partition_time_format {config.partition_time_format}. Correct the format, or the key."
            )
