"""TPC-H as a workload: its data, its 22 queries, and batches of changes to its orders."""

from integration_tests.tpch.changes import Batch, ChangeGenerator, Pattern
from integration_tests.tpch.data import KEYS, generate, load, queries

__all__ = ["KEYS", "Batch", "ChangeGenerator", "Pattern", "generate", "load", "queries"]
