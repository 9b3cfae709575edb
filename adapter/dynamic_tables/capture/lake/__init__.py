"""Delta Lake, Iceberg and Paimon tables as sources, each read through its makers' library."""
