"""Read-only answers about dynamic tables."""
