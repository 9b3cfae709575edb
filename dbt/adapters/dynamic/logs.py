"""The library's warnings belong in dbt's log."""

import logging

from dbt.adapters.events.logging import AdapterLogger
from dbt.adapters.factory import FACTORY

logger = AdapterLogger("Dynamic")


class _ToDbt(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        """Only from a thread of dbt's: a program that invokes dbt may also call the library itself."""
        adapter = FACTORY.adapters.get("duckdb")
        if adapter and adapter.connections.get_if_exists():
            logger.warning("{}", record.getMessage())


_handler = _ToDbt(logging.WARNING)


def forward_warnings() -> None:
    logging.getLogger("dynamic_tables").addHandler(_handler)
