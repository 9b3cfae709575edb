"""What the planner knows about aggregates and window functions by their names."""

from __future__ import annotations

from dynamic_tables.syntax.expressions import Call

RANKS = {"row_number", "rank", "dense_rank", "rank_dense"}
ORDER_SENSITIVE = {
    *("list", "array_agg", "string_agg", "group_concat", "listagg"),
    *("first", "last", "any_value", "arbitrary", "first_value", "last_value", "nth_value"),
    *("arg_min", "arg_max", "argmin", "argmax", "min_by", "max_by", "arg_min_null", "arg_max_null", "mode"),
}
"""Their result depends on the order of the rows in their group or frame."""


def takes_order(call: Call) -> bool:
    """Whether further sort keys in its own ORDER BY settle its result. Under DISTINCT, none may be added."""
    return call.name in ORDER_SENSITIVE and not call.distinct
