"""What tools expect of PostgreSQL beyond its protocol: its catalog, and the constructs that DuckDB lacks."""
