"""Where loaders and readers import `wait_for_file` from."""

from dynamic_tables.engines.duckdb.file_lock import wait_for_file

__all__ = ["wait_for_file"]
