"""Keeps each table within its target lag."""

from dynamic_tables.runner.embedded import EmbeddedRunner

__all__ = ["EmbeddedRunner"]
