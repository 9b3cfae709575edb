"""Checks a table's storage config against its columns, once, when it is deployed."""

from __future__ import annotations

from dynamic_tables.catalog.records import Record
from dynamic_tables.config import column_named
from dynamic_tables.engines.partitions import check_key
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError
from dynamic_tables.plan.plan import Plan
from dynamic_tables.refresh.predicates import check_predicate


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
