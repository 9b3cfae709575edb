"""The dbt plugin for `type: dynamic`: dbt-duckdb, plus the `dynamic_table` materialization."""

from dbt.adapters.dynamic.plugin import Plugin

__all__ = ["Plugin"]
