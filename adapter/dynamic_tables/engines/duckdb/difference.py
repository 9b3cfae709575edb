"""Finds the few rows in which two large relations differ, without grouping all of their rows."""

from __future__ import annotations

from dynamic_tables.engines.duckdb.hashing import row_hash
from dynamic_tables.plan.operators import Columns
from dynamic_tables.rules.changes import SIGN
from dynamic_tables.rules.script import Script, select, union_all

_SAMPLING = 256
_FEWEST_BUCKETS = 16_384
_BUCKETS_PER_DIFFERENCE = 16
# With fewer rows than this in a bucket, comparing buckets costs about as much as comparing rows.
_FEWEST_ROWS_PER_BUCKET = 8


def difference(script: Script, new: str, old: str, columns: Columns, most: float) -> str | None:
    """Narrows down by hash: a sample tells how many rows differ, checksums of buckets where, and then which."""
    hashed = row_hash((column.name, column.type) for column in columns)
    sides = ((new, 1), (old, -1))
    hashes = script.view(
        "hashes after and before", union_all(select([f"{hashed} AS _hash", f"{s} AS {SIGN}"], r) for r, s in sides)
    )
    sample = select(["count(*) AS copies", f"sum({SIGN}) AS net"], hashes, f"_hash & {_SAMPLING - 1} = 0", ["_hash"])
    totals = [f"coalesce(sum({count}), 0) * {_SAMPLING}" for count in ("copies", "CAST(net <> 0 AS INTEGER)")]
    purpose = "Estimate from a sample how many rows differ between before and after."
    rows, estimate = script.row(select(totals, script.view("sample", sample)), purpose) or (0, 0)
    if estimate > most:
        return None

    suspects = ""
    buckets = max(estimate * _BUCKETS_PER_DIFFERENCE, _FEWEST_BUCKETS)
    if rows > buckets * _FEWEST_ROWS_PER_BUCKET:
        bucket = f"_hash & {(1 << buckets.bit_length() - 1) - 1}"
        unequal = select([f"{bucket} AS _bucket"], hashes, group_by=["_bucket"])
        unequal += f"\nHAVING sum(CAST(_hash >> 1 AS BIGINT) * {SIGN}) <> 0"
        found = script.gather("unequal buckets", unequal, "Find the buckets of rows whose checksums differ.")
        suspects = f"{bucket} IN (SELECT _bucket FROM {found})"
    query = select(["_hash"], hashes, suspects, ["_hash"]) + f"\nHAVING sum({SIGN}) <> 0"
    differing = script.table("differing hashes", query, "Find the hashes of the rows that differ.")
    if differing.rows > most:
        return None
    wanted = f"{hashed} IN (SELECT _hash FROM {differing.name})" if differing.rows else "FALSE"
    return script.view("differing rows", union_all(select([*columns, f"{s} AS {SIGN}"], r, wanted) for r, s in sides))
