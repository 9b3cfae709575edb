"""SQL as trees: expressions and queries that are the same for every engine."""
