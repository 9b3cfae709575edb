"""Answers a client's query over the sources from a dynamic table."""
