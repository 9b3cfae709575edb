"""The server: its lag under load, and what the protocol costs."""
