"""Definitions, cursors and history. They live in the database, beside the tables."""
