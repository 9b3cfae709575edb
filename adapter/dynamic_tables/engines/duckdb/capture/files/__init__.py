"""Parquet, CSV and JSON files as sources."""
