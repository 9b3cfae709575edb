"""TPC-H as a workload: its data, its 22 queries, and batches of changes to its orders."""

from benchmarks.tpch.changes import Batch, ChangeGenerator, Pattern
from benchmarks.tpch.data import KEYS, generate, load, queries

__all__ = ["KEYS", "Batch", "ChangeGenerator", "Pattern", "generate", "load", "queries"]
