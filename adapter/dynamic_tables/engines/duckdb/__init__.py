"""DuckDB, where a whole round is one transaction."""
