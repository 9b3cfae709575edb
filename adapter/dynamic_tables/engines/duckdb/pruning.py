"""Conditions that let a scan skip blocks.

DuckDB hands a join's keys down to the scan only if the join has a single condition. So a join on several
columns is preceded by a test of each of a few columns alone.
"""

from __future__ import annotations

import re

ROW_GROUP_ROWS = 122_880
_ORDERED_KEY = re.compile(r"U?(INTEGER|BIGINT)|DATE|TIMESTAMP.*")


def prunes(type_: str) -> bool:
    """Whether it is the type of an id or a time, in whose order rows are often stored."""
    return bool(_ORDERED_KEY.fullmatch(type_)) and not type_.endswith("]")
