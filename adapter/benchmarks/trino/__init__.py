"""A local Trino cluster, and the benchmark that runs on it."""
