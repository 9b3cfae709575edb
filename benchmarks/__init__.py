"""Benchmarks. `python -m benchmarks --help` lists the main ones."""
