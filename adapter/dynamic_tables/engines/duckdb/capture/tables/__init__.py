"""DuckDB's own tables as sources."""
