"""Chooses what each refresh does, and runs it in a transaction. Start at round.py."""
