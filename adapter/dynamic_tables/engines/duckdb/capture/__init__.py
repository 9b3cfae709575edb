"""Finds what changed in a source since a cursor. One file for each way of finding out."""
