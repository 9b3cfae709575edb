"""Keeps each table within its target lag. It knows only the seam in engines/."""
