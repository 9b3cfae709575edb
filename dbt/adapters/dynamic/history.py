"""Keeps dbt's own materializations from replacing a table that holds the only copy of some rows."""

from typing import Any

from dbt.adapters.dynamic.node import Model, config_keys

from dynamic_tables import DynamicTables
from dynamic_tables.names import TableName
from dynamic_tables.project import deployment
from dynamic_tables.refresh.operations import has_rows_of_its_own


def check_replacement(tables: DynamicTables, node: Any, table: TableName) -> None:
    """Before a table with frozen rows is built as something else."""
    keys = config_keys(node, str)
    tables.apply(deployment.check_replacement, table, node.name, [*keys, *(keys.get("meta") or ())])


def holds_history(tables: DynamicTables, model: Model) -> bool:
    """Whether the model, not deployed yet, says that the ordinary table of its name has rows to keep."""
    return (model.is_protected or model.config.freezes_rows) and tables.apply(has_rows_of_its_own, model.table)
