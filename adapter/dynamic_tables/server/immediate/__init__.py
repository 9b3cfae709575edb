"""`target_lag: immediate`: a read refreshes the tables that lack a write which the server has acknowledged."""
