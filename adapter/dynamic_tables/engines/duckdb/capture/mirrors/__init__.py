"""Sources whose rows live elsewhere, and are copied into a table: Delta Lake, Iceberg, Paimon and PostgreSQL."""
