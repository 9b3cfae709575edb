"""Resolves the names in a query, and builds the operators that compute it."""
