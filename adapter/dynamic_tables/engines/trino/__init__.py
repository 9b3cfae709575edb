"""Dynamic tables on Trino, stored as Iceberg tables. Needs the `trino` extra."""

from dynamic_tables.engines.trino.engine import TrinoEngine, Tuning
from dynamic_tables.engines.trino.profile import connect

__all__ = ["TrinoEngine", "Tuning", "connect"]
