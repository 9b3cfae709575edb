"""Reading a dbt project. The only part of the library that imports dbt, and only when it is called."""

from dynamic_tables.project.commands import model_ids, run_dbt
from dynamic_tables.project.profile import find_target
from dynamic_tables.project.target import Target

__all__ = ["Target", "find_target", "model_ids", "run_dbt"]
