"""The benchmark that runs on a local Trino cluster."""
