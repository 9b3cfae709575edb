"""The library's warnings belong in dbt's log."""

import logging

from dbt.adapters.events.logging import AdapterLogger
from dbt.adapters.factory import FACTORY

logger = AdapterLogger("Dynamic")


def forward_warnings() -> None:
    logging.getLogger("dynamic_tables").addFilter(_stays_in_library_log)


def _stays_in_library_log(record: logging.LogRecord) -> bool:
    """Only a thread of dbt's has a connection. A program that invokes dbt may also call the library itself."""
    adapter = FACTORY.adapters.get("duckdb")
    if record.levelno < logging.WARNING or not (adapter and adapter.connections.get_if_exists()):
        return True
    logger.warning("{}", record.getMessage())
    return False
