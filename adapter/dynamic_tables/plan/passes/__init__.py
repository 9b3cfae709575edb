"""Rewrites of a bound plan. planner.py lists them in order."""
