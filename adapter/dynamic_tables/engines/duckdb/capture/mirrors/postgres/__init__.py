"""PostgreSQL as a source: one snapshot, and then logical replication with pgoutput."""
