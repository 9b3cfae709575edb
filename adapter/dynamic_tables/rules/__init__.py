"""One rule for each operator: how to read its rows, what state it keeps, and how a change passes through.

A change is a table of rows with a `_sign` of 1 or -1. In the identities, A is a relation after the change,
A' is the same relation before it, and dA = A - A'.
"""
