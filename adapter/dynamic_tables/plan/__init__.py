"""SQL to a tree of operators."""
