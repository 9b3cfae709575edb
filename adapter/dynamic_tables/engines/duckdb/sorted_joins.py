"""Joins on inequalities that sort their inputs, where a hash join would compare every pair of rows under a key."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from dynamic_tables.plan import types
from dynamic_tables.plan.operators import Equality, Join, equality
from dynamic_tables.rules.dialect import SortedJoin
from dynamic_tables.rules.script import select, subquery
from dynamic_tables.syntax.expressions import Column, Expr, Form, Op, all_of, listed

# With fewer rows on one side, DuckDB compares every pair however the join is written.
_NEAREST_ROWS, _RANGE_ROWS = 64, 1_000
_BETWEEN = ("(", " BETWEEN ", " AND ", ")")
_MIRRORED = {"<": ">", "<=": ">", ">": "<", ">=": "<"}


def sorted_join(node: Join, kind: str, items: Sequence[object], collated: bool) -> SortedJoin | None:
    others = [c for c in node.conditions if not equality(c, node.left.offered, node.right.offered)]
    if kind in ("semi", "anti", "mark") and len(others) == 1 and _bound(node, others[0]):
        return SortedJoin(partial(_by_nearest, node, kind, items), _NEAREST_ROWS)
    on = None if collated or kind.startswith("asof") else _between_rows(node, others)
    return SortedJoin(partial(_by_ranges, node, kind, items, on), _RANGE_ROWS) if on else None


def _by_ranges(node: Join, kind: str, items: Sequence[object], on: str, left: str, right: str) -> str:
    if kind not in ("semi", "anti", "mark"):
        return select(items, f"{left} AS l\n{kind.upper()} JOIN {right} AS r ON {on}")
    # When it sorts, DuckDB's semi join turns NULLs into other values. So it gives only row ids.
    matched = subquery(select(["l.rowid"], f"{left} AS l\nSEMI JOIN {right} AS r ON {on}"))
    return _tested(node, kind, items, f"{left} AS l", f"(rowid IN {matched})")


def _by_nearest(node: Join, kind: str, items: Sequence[object], left: str, right: str) -> str:
    """Under one inequality, a row has a match if it has a nearest one."""
    found = f"({select(['*', 'TRUE AS _found'], right)})"
    pairs = f"{left} AS l\nASOF LEFT JOIN {found} AS r ON {all_of(node.conditions)}"
    return _tested(node, kind, items, pairs, "(_found IS NOT NULL)")


def _tested(node: Join, kind: str, items: Sequence[object], rows: str, has_match: str) -> str:
    marked = [f"{has_match} AS {item}" if item == node.mark else item for item in items]
    return select(marked, rows, {"semi": has_match, "anti": f"NOT {has_match}", "mark": ""}[kind])


def _between_rows(node: Join, conditions: Sequence[Expr]) -> str | None:
    """(k, a) >= (l, b) AND (k, c) <= (l, d) holds only if k = l. The true conditions then see few pairs."""
    parts = [part for condition in conditions for part in _comparisons(condition)]
    plain = [part for part in parts if all(types.is_comparable(c.type, collated=False) for c in part.uses)]
    bounds = dict(filter(None, (_bound(node, part) for part in plain)))
    keys = [key for key in node.keys if _has_one_order(key)]
    if len(bounds) < 2 or len(keys) < len(node.keys):
        return None
    rows = {symbol: [*keys, sides] for symbol, sides in bounds.items()}
    tests = [f"row({listed(k.left for k in row)}) {s}= row({listed(k.right for k in row)})" for s, row in rows.items()]
    # As a value and not a condition, an equality is not taken for the key of a hash join.
    return "\n  AND ".join([*tests, f"coalesce({all_of(node.conditions)}, FALSE)"])


def _comparisons(condition: Expr) -> list[Expr]:
    if isinstance(condition, Form) and condition.pieces == _BETWEEN:
        value, low, high = condition.args
        return [Op(">=", (value, low)), Op("<=", (value, high))]
    return [condition]


def _bound(node: Join, condition: Expr) -> tuple[str, Equality] | None:
    """For an inequality between the sides: whether the left one is < or > the right one, and the two."""
    if not isinstance(condition, Op) or condition.symbol not in _MIRRORED:
        return None
    if not (sides := equality(Op("=", condition.args), node.left.offered, node.right.offered)):
        return None
    return condition.symbol[0] if sides.left is condition.args[0] else _MIRRORED[condition.symbol], sides


def _has_one_order(key: Equality) -> bool:
    left, right = key.left, key.right
    if key.null_safe or not isinstance(left, Column) or not isinstance(right, Column):
        return False
    are_integers = types.is_integer(left.type) and types.is_integer(right.type)
    return are_integers or (left.type == right.type and types.is_comparable(left.type, collated=False))
