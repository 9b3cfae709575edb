"""Values in the text and binary formats of PostgreSQL, to and from those of DuckDB. No I/O."""
