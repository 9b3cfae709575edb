"""Keeps dbt's own materializations from replacing a table that holds the only copy of some rows."""

from typing import Any

from dbt.adapters.dynamic.logs import logger
from dbt.adapters.dynamic.node import Model, config_keys

from dynamic_tables import DynamicTables
from dynamic_tables.config import FREEZING_SPELLINGS
from dynamic_tables.errors import ConfigError
from dynamic_tables.formatting import counted
from dynamic_tables.names import TableName
from dynamic_tables.refresh.operations import count_irreproducible, has_rows_of_its_own


def check_replacement(tables: DynamicTables, node: Any, table: TableName) -> None:
    """Before a table with frozen rows is built as something else."""
    if not (lost := tables.apply(count_irreproducible, table)):
        return
    rows, keys = f"{counted(lost, 'frozen row')} that cannot be computed again", config_keys(node, str)
    if kept_keys := sorted(FREEZING_SPELLINGS & {*keys, *(keys.get("meta") or ())}):
        raise ConfigError(
            f"{node.name}: this would replace a dynamic table with {rows}. "
            f"To give them up, remove {' and '.join(kept_keys)} from the model, or drop the table."
        )
    logger.warning("{}", f"{node.name} is no longer a dynamic table, and building it afresh removes {rows}.")


def holds_history(tables: DynamicTables, model: Model) -> bool:
    """Whether the model, not deployed yet, says that the ordinary table of its name has rows to keep."""
    return (model.is_protected or model.config.freezes_rows) and tables.apply(has_rows_of_its_own, model.table)
